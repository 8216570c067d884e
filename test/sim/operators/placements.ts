import type { Request, Revision } from "../../promises/history.ts";
import { placementProblems } from "../checks/placements.ts";
import type { Random } from "../kernel/random.ts";
import { GROUP, targetName } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";
import { BAD } from "../world/sites.ts";
import { stageOf, type Member } from "./fleet.ts";
import { insisting, oneAtATime, recorded, type Operator } from "./operator.ts";
import {
  bodyOf,
  chooseSpec,
  possibleObjects,
  sourcesOf,
  suits,
  vaultSecretOf,
  workloadOf,
  writeOf,
  type PlacementKind,
  type Spec,
} from "./placement-specs.ts";

/** A team with one placement, and its on-call engineer. They do all that the API offers, at any moment. */
export class PlacementOperator implements Operator {
  readonly id: string;
  /** By the number of their PUT. */
  readonly specs = new Map<number, Spec>();
  /** The last PUT that was accepted, or none after a delete. */
  spec: Spec | undefined;
  readonly #inOrder = oneAtATime();
  /** Each rollout that has begun, as the store shows it. */
  readonly rollouts: { key: string; kind: string; revision: number; atMs: number }[] = [];

  constructor(
    readonly sim: Simulation,
    private readonly random: Random,
    readonly kind: PlacementKind,
    readonly members: readonly Member[],
  ) {
    this.id = `${GROUP}/providers/FleetSync.Rollouts/placements/${kind.name}`;
    sim.rowObservers.push((key, value) => this.#observe(key, value));
  }

  async setUp(): Promise<void> {
    const { sim, kind } = this;
    for (const member of this.members.filter((each) => suits(kind, each))) {
      for (const [index, object] of possibleObjects(kind).entries()) {
        const { site, labels } = member;
        const isOptional = kind.changesReach && (index > 0 || labels.tier === "core");
        const about = { site: site.name, resource: kind.name, sources: sourcesOf(kind), stage: stageOf(member) };
        sim.history.targets.push({ name: targetName(site, object), ...about, isOptional });
        if (kind.thing === "secret") site.addWorkload(object.namespace, workloadOf(kind), kind.name);
      }
    }
    if (kind.thing === "secret") sim.rotate(vaultSecretOf(kind));
    await this.put();
  }

  async act() {
    if (!this.spec) return this.put();
    const { random } = this;
    const rotate = this.kind.thing === "secret" ? 6 : 0;
    const weights = { rotate, put: 9 - rotate, approve: 2, rollback: 3, pushNow: 2, stop: 1, start: 1, skip: 1.5 };
    const choice = random.weighted({ ...weights, retry: 1.5, delete: 0.6 });
    switch (choice) {
      case "rotate":
        return this.sim.rotate(vaultSecretOf(this.kind), { isBad: random.chance(0.25) });
      case "put":
        return this.put();
      case "delete":
        return this.#delete();
      case "approve":
        return this.approve();
      case "rollback":
        return this.#rollBack();
      case "skip":
        return this.#skip();
      case "pushNow":
        return this.#post("pushNow", {}, (sentMs) => this.#begunSince(sentMs, "push"));
      case "retry":
        return this.#post("retry", {}, (sentMs) => this.#begunSince(sentMs, "staged"));
      default:
        return this.#post(choice, {});
    }
  }

  /** Opens the gate, if the rollout is at it. */
  async approve(): Promise<void> {
    const status = (await this.sim.client.get(this.id))?.properties.status;
    if (!status?.awaitingApproval) return;
    const { revision, awaitingApproval: stage } = status;
    await this.#post("approve", { stage, revision }, () => [revision]);
  }

  async mend() {
    const secret = vaultSecretOf(this.kind);
    if (this.sim.history.versions.findLast((each) => each.secret === secret)?.value.includes(BAD))
      this.sim.rotate(secret);
    await this.put({ isBad: false });
  }

  unsettled(isFinal: boolean) {
    return placementProblems(this, isFinal);
  }

  put(choices: Partial<Spec> = {}) {
    return this.#inOrder(async () => {
      const { sim, kind } = this;
      const spec = { ...chooseSpec(kind, this.specs.size + 1, this.random), ...choices };
      this.specs.set(spec.write, spec);
      // One instance may start a timeout and another end it, so it must be longer than their clocks differ.
      const body = bodyOf(kind, spec, 20 + sim.clockSpreadMs / 1000);
      const about = { resource: kind.name, verb: "put", write: spec.write, isUngated: !spec.isGated } as const;
      // It is refused while a delete is under way.
      const { outcome } = await insisting(() => recorded(sim, about, () => sim.client.put(this.id, body)));
      if (outcome === "accepted") this.spec = spec;
    });
  }

  /** The newest of that number, since a placement that is made again counts from 1. */
  revision(number: number): Revision | undefined {
    return this.sim.history.revisions.findLast((each) => each.resource === this.kind.name && each.revision === number);
  }

  crashes({ write, serial }: Revision): boolean {
    const version = this.sim.history.versions.find(
      (each) => each.secret === vaultSecretOf(this.kind) && each.serial === serial,
    );
    return this.specs.get(write)!.isBad || !!version?.value.includes(BAD);
  }

  #delete() {
    return this.#inOrder(async () => {
      const about = { resource: this.kind.name, verb: "delete" } as const;
      await insisting(() => recorded(this.sim, about, () => this.sim.client.delete(this.id)));
      this.spec = undefined;
    });
  }

  /** To the default, or to any revision by name, of which the service must refuse most. */
  #rollBack() {
    const latest = Math.max(1, ...this.rollouts.slice(-3).map(({ revision }) => revision));
    const revision = this.random.chance(0.5) ? this.random.between(Math.max(latest - 4, 1), latest) : undefined;
    return this.#post("rollback", { revision }, (sentMs) =>
      revision ? [revision] : this.#begunSince(sentMs, "rollback"),
    );
  }

  #skip() {
    const { random } = this;
    const type = random.pick(["Member", "Group", "Stage", "AfterStageWait"] as const);
    const name = type === "Member" ? random.pick(this.members).site.name : random.pick(["canary", "middle", "prod"]);
    // To skip the gated stage is to pass its gate, for whichever revision is rolling out when the request arrives.
    const passed = (sentMs: number) => {
      const atStart = this.rollouts.findLastIndex(({ atMs }) => atMs < sentMs);
      return this.rollouts.slice(Math.max(atStart, 0)).map(({ revision }) => revision);
    };
    return this.#post("skip", { targets: [{ type, name }] }, type === "Stage" && name === "prod" ? passed : undefined);
  }

  /** `concerns` gives the revisions that the request was about, once it has been answered. */
  async #post(verb: Request["verb"], body: object, concerns?: (sentMs: number) => number[]) {
    const { sim, kind } = this;
    const { request } = await recorded(sim, { resource: kind.name, verb }, () => sim.client.post(this.id, verb, body));
    const [first, ...others] = concerns?.(request.sentMs).flatMap((number) => this.revision(number) ?? []) ?? [];
    request.revision = first;
    sim.history.requests.splice(
      sim.history.requests.indexOf(request),
      0,
      ...others.map((revision) => ({ ...request, revision })),
    );
  }

  #begunSince(sinceMs: number, kind: string): number[] {
    return this.rollouts.filter((each) => each.atMs >= sinceMs && each.kind === kind).map(({ revision }) => revision);
  }

  /** A reply may be lost, so what a revision holds, and which one a request began, is read off the commits. */
  #observe(key: string, value: any): void {
    const { history, nowMs: atMs } = this.sim;
    const { name } = this.kind;
    if (key.includes("!revision!") && value.properties.targetName === name) {
      const serial = history.versions.find(({ version }) => version === value.objects[0]?.version)?.serial;
      history.revisions.push({
        resource: name,
        revision: value.revision,
        write: writeOf(value.properties),
        serial,
        atMs,
      });
    }
    const rollout = value.id === this.id && value.state?.rollout;
    if (rollout && this.rollouts.at(-1)?.key !== `${value.uid} ${rollout.serial}`) {
      this.rollouts.push({
        key: `${value.uid} ${rollout.serial}`,
        kind: rollout.kind,
        revision: rollout.revision,
        atMs,
      });
    }
  }
}
