import type { Request } from "../../promises/history.ts";
import type { Violation } from "../../promises/violation.ts";
import type { Random } from "../kernel/random.ts";
import { GROUP } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";
import { insisting, oneAtATime, recorded, type Operator } from "./operator.ts";

const FLEET_ID = `${GROUP}/providers/Microsoft.ContainerService/fleets/aks`;
const ENDED = ["Completed", "Skipped", "Failed", "Stopped"];

/** The first stage has the group `first`, and the second has the other two side by side. */
export const AKS_GROUPS: Record<string, string> = {
  "aks-1": "first",
  "aks-2": "pair",
  "aks-3": "pair",
  "aks-4": "lone",
};
export const STAGE_WAIT_SECONDS = 180;
export const aksId = (name: string) => `${GROUP}/providers/Microsoft.ContainerService/managedClusters/${name}`;
/** Each run has a patch version of its own, so an upgrade shows which run began it. */
export const runOfVersion = (version: string) => `run-${version.split(".")[2]}`;

/** Whoever upgrades the AKS fleet: one run after another, which they stop, start and skip in. */
export class UpdateRunOperator implements Operator {
  readonly #inOrder = oneAtATime();
  #patch = 0;

  constructor(
    private readonly sim: Simulation,
    private readonly random: Random,
  ) {}

  get #version() {
    return `1.32.${this.#patch}`;
  }

  get #id() {
    return `${FLEET_ID}/updateRuns/${runOfVersion(this.#version)}`;
  }

  async setUp(): Promise<void> {
    const { sim } = this;
    await sim.create(FLEET_ID, { location: "sim" });
    for (const [name, group] of Object.entries(AKS_GROUPS)) {
      sim.aks.addCluster(aksId(name), { version: this.#version });
      await sim.create(`${aksId(name)}/providers/FleetSync.Clusters/access/default`, { properties: {} });
      await sim.create(`${FLEET_ID}/members/${name}`, { properties: { clusterResourceId: aksId(name), group } });
    }
    await this.#beginRun();
  }

  act() {
    return this.#inOrder(async () => {
      const { random } = this;
      const { state } = (await this.#status()).status;
      if (state === "Completed" || state === "Skipped") return this.#beginRun();
      const choice = random.weighted({ start: ENDED.includes(state) ? 8 : 1, stop: 2, skip: 1, fail: 2 });
      const cluster = random.pick(Object.keys(AKS_GROUPS));
      if (choice === "fail") return this.sim.aks.failNextUpgrade(aksId(cluster));
      if (choice !== "skip") return this.#post(choice);
      const target = random.pick([
        ["Member", cluster],
        ["Group", "pair"],
        ["Stage", "one"],
        ["AfterStageWait", "one"],
      ]);
      return this.#post("skip", { targets: [{ type: target[0], name: target[1] }] });
    });
  }

  async mend() {}

  /** A run takes longer than a lull, so only the last lull waits for its end, and starts it again as often as needed. */
  async unsettled(isFinal: boolean): Promise<Violation[]> {
    const { status, stages } = await this.#status();
    const isDone = status.state === "Completed" || status.state === "Skipped";
    if (isFinal && !isDone && status.state !== "Running") await this.#post("start");
    const members = stages.flatMap(({ groups }: any) => groups.flatMap(({ members }: any) => members));
    const isAtTarget = ({ name }: any) => {
      const { currentKubernetesVersion, provisioningState } = this.sim.aks.cluster(aksId(name))!.body.properties;
      return currentKubernetesVersion === this.#version && provisioningState === "Succeeded";
    };
    const untrue = members.find((member: any) => member.status.state === "Completed" && !isAtTarget(member));
    const problems = [
      untrue && `'${untrue.name}' is Completed, and is not at the target.`,
      isFinal && !isDone && `The run is ${status.state}.`,
    ];
    return problems.flatMap((message) =>
      message ? { rule: "converged", resource: runOfVersion(this.#version), message } : [],
    );
  }

  async #status() {
    return (await this.sim.client.get(this.#id)).properties.status;
  }

  async #beginRun() {
    this.#patch++;
    const groups = (...names: string[]) => names.map((name) => ({ name }));
    const stages = [
      { name: "one", groups: groups("first"), afterStageWaitInSeconds: STAGE_WAIT_SECONDS },
      { name: "two", groups: groups("pair", "lone") },
    ];
    const upgrade = { type: this.random.pick(["Full", "ControlPlaneOnly"]), kubernetesVersion: this.#version };
    const properties = { strategy: { stages }, managedClusterUpdate: { upgrade } };
    await insisting(() => this.sim.client.put(this.#id, { properties }));
    await this.#post("start");
  }

  #post(verb: Request["verb"], body?: object) {
    const about = { resource: runOfVersion(this.#version), verb };
    return recorded(this.sim, about, () => this.sim.client.post(this.#id, verb, body));
  }
}
