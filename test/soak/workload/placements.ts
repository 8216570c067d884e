import { VAULT } from "../../support/world.ts";
import type { Deployment } from "../deployment.ts";
import { writeKey, writesIn, type Revision } from "../../promises/history.ts";
import type { Random } from "../random.ts";
import { TARGET_PREFIX } from "../watchers.ts";
import type { Actor } from "./actor.ts";
import { createClient } from "./client.ts";
import { addVersion, rotator } from "./rotations.ts";

const stageOf = (site: string) => (site === "east" ? "canary" : "prod");

/** Two placements on a fleet of all the sites, with a gate before its second stage. */
export async function placementActors(deployment: Deployment, random: Random): Promise<Actor[]> {
  const { world, sites } = deployment;
  const { api } = world;
  const fleetId = await api.put(`${world.group}/providers/Microsoft.ContainerService/fleets/all`, { location: "x" });
  const stages = ["canary", "prod"].map((name) => ({ name, groups: [{ name }] }));
  const updateStrategyId = await api.put(`${fleetId}/updateStrategies/rings`, { properties: { strategy: { stages } } });
  for (const { name, clusterId } of sites) {
    const properties = { clusterResourceId: clusterId, group: stageOf(name), labels: { site: name } };
    await api.put(`${fleetId}/members/${name}`, { properties });
  }
  const overrides = sites.map(({ name, namespace }) => ({
    selector: { site: name },
    patch: { namespaces: [namespace] },
  }));
  const common = { fleetId, updateStrategyId, approvalBefore: ["prod"], namespaces: ["unused"], overrides };
  return ["Defer", "Fail"].map((onUnreachable) => {
    const resource = `${TARGET_PREFIX}placed-${onUnreachable.toLowerCase()}`;
    return placementActor(deployment, resource, { ...common, onUnreachable }, random.fork(resource));
  });
}

function placementActor(deployment: Deployment, resource: string, properties: object, random: Random): Actor {
  const { world, history, sites } = deployment;
  const client = createClient(deployment, random.fork("client"));
  const rotate = rotator(deployment, client, random.fork("events"));
  const path = `${world.group}/providers/FleetSync.Rollouts/placements/${resource}`;
  const secret = `${resource}-password`;
  addVersion(deployment, secret);
  for (const { name: site } of sites) {
    history.targets.push({
      name: `${site}/${resource}`,
      site,
      resource,
      sources: { password: secret },
      stage: stageOf(site),
    });
  }
  let write = 0;
  let exists = false;
  // From the start, so that a short run has one.
  let owesRollback = true;

  /** Newest first. */
  async function revisions(): Promise<(Revision & { state: string })[]> {
    const listed = (await client.call("GET", `${path}/revisions`))?.body.value ?? [];
    return listed.map(({ revision, state, objects, properties }: any) => ({
      ...{ revision, state, write: writesIn(properties.secret.data)[0] },
      serial: history.versions.find(({ version }) => version === objects[0]?.version)?.serial,
    }));
  }

  const act = (verb: "approve" | "rollback" | "start", body: object, revision?: Revision) =>
    client.send({ resource, verb, revision, method: "POST", path: `${path}/${verb}`, body });

  /** Opens the gate, or restarts a halted rollout. */
  async function attend(status: any) {
    if (status?.state === "Failed") await act("start", {});
    const revision = status?.awaitingApproval && (await revisions()).find((each) => each.revision === status.revision);
    if (revision) await act("approve", { stage: "prod", revision: revision.revision }, revision);
  }

  const changes = {
    rotate: async () => rotate(secret),
    put() {
      exists = true;
      const data = { password: secret, [writeKey(++write)]: secret };
      const body = { location: "x", properties: { ...properties, secret: { vault: VAULT, data } } };
      return client.insist(() => client.send({ resource, verb: "put", write, method: "PUT", path, body }));
    },
    /** With nothing to go back to, it makes something to undo, and the rollback stays owed. */
    async rollback() {
      const [newest, ...earlier] = await revisions();
      const to = earlier.find(({ state }) => state === "Completed");
      if (newest?.state === "Completed" && !to) rotate(secret);
      owesRollback = !(to && (await act("rollback", { revision: to.revision }, to)));
    },
    delete() {
      exists = false;
      return client.insist(() => client.send({ resource, verb: "delete", method: "DELETE", path }));
    },
  };
  const nextChange = random.deck([
    "rotate",
    "rotate",
    "rotate",
    "put",
    "put",
    "rollback",
    "rollback",
    "delete",
  ] as const);

  return {
    resource,
    restMs: [100, 2000],
    async step() {
      if (!exists) return changes.put();
      const status = (await client.call("GET", path))?.body.properties?.status;
      if (owesRollback) {
        await changes.rollback();
        if (status?.state === "RolledBack") owesRollback = false;
        return attend(status);
      }
      // Now and then a change overtakes a rollout, or leaves its gate shut.
      if (["Completed", "RolledBack"].includes(status?.state) || random.chance(0.15)) await changes[nextChange()]();
      else await attend(status);
    },
    async standing() {
      const reply = await client.call("GET", path);
      const status = reply?.body.properties?.status;
      if (exists) await attend(status);
      const all = await revisions();
      const active = all.find(({ revision }) => revision === (status?.rolledBackTo ?? status?.revision));
      return { exists: reply?.status !== 404, state: status?.state, newest: all[0], active };
    },
  };
}
