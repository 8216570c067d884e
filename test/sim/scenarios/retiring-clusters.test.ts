import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { FLEET_ID } from "../operators/fleet.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import { accepted, type Simulation } from "../world/simulation.ts";
import { jobspecOf, type Platform, type Thing } from "../world/sites.ts";
import { eventually, inTheEnd, simulate, WITHOUT_SWEEPS } from "./support.ts";

const flux = { gitRepository: { url: "https://git.example.test/app.git", repositoryRef: { tag: "v1" } } };
const PAYLOADS: Record<Thing, object> = {
  secret: { secret: { vault: VAULT, data: { password: "db" } } },
  flux: { flux: { ...flux, kustomizations: { apps: {} } } },
  job: { nomadJob: { jobspec: jobspecOf("app", "v1") } },
};

/** A cluster that is a fleet's only member, with one thing placed on it. */
async function placeOn(sim: Simulation, platform: Platform, thing: Thing) {
  const site = await sim.register("edge", platform, ["shop"]);
  sim.rotate("db");
  await sim.create(FLEET_ID, { location: "sim" });
  const memberId = await sim.create(`${FLEET_ID}/members/edge`, { properties: { clusterResourceId: site.clusterId } });
  const properties = { fleetId: FLEET_ID, namespaces: ["shop"], ...PAYLOADS[thing] };
  await sim.create(`${GROUP}/providers/FleetSync.Rollouts/placements/app`, { location: "sim", properties });
  const held = () => site.read({ thing, namespace: "shop", name: "app" });
  await eventually(sim, () => expect(held()).toBeDefined());
  await sim.sleep(10 * SECOND);
  return { site, held, leave: async () => void accepted(await sim.client.delete(memberId)) };
}

/** Sends the DELETE as soon as it is accepted. `ended` is its event. */
async function deleteCluster(sim: Simulation, clusterId: string, { force = false } = {}) {
  while ((await sim.client.delete(clusterId, { force })).error?.code === "ResourceInUse");
  return () => sim.history.events.find(({ subject, type }) => subject === clusterId && type.includes("Delete"));
}

test.each<[Platform, Thing]>([
  ["kubernetes", "secret"],
  ["kubernetes", "flux"],
  ["nomad", "secret"],
  ["nomad", "job"],
])("a %s cluster that is deleted right after its member has lost its %s when the delete succeeds", (platform, thing) =>
  simulate(async (sim) => {
    const { site, held, leave } = await placeOn(sim, platform, thing);
    site.link.inject({ kind: "slow", delayMs: SECOND });
    const heldAtEnd: unknown[] = [];
    sim.eventObservers.push(({ subject }) => subject === site.clusterId && heldAtEnd.push(held()));
    await leave();
    const ended = await deleteCluster(sim, site.clusterId);
    await eventually(sim, () => expect(ended()?.type).toMatch(/DeleteSuccess$/), 2 * MINUTE);
    expect([heldAtEnd, ended()!.data.leftBehind]).toEqual([[undefined], undefined]);
  }, WITHOUT_SWEEPS),
);

test.each([
  ["at the operation timeout", false],
  ["when it is forced", true],
])("the delete of a dead cluster ends %s, and its event names what was left", (_, force) =>
  simulate(
    async (sim) => {
      const { site, held, leave } = await placeOn(sim, "kubernetes", "secret");
      site.link.inject({ kind: "down" });
      await leave();
      const ended = await deleteCluster(sim, site.clusterId);
      await sim.sleep(MINUTE);
      expect(ended()).toBeUndefined();

      if (force) await deleteCluster(sim, site.clusterId, { force });
      await inTheEnd(sim, () => expect(ended()?.type).toMatch(/DeleteSuccess$/), force ? 5 * SECOND : 2 * MINUTE);
      expect(ended()!.data).toMatchObject({
        leftBehind: [{ namespace: "shop", name: "app", error: { code: "ClusterUnreachable" } }],
        leftBehindCount: 1,
      });
      expect([await sim.client.get(site.clusterId), !!held()]).toEqual([undefined, true]);
    },
    { ...WITHOUT_SWEEPS, operationTimeoutMs: 2 * MINUTE },
  ),
);

test("a cluster's delete has removals try again that had given up, or that a forced delete had left", () =>
  simulate(
    async (sim) => {
      const { site, held, leave } = await placeOn(sim, "kubernetes", "secret");
      const id = `${site.clusterId}/providers/Microsoft.KubernetesConfiguration/fluxConfigurations/own`;
      const source = () => site.read({ thing: "flux", namespace: "shop", name: "own" });
      await sim.create(id, { properties: { namespace: "shop", ...flux } });
      await eventually(sim, () => expect(source()).toBeDefined());
      const restore = site.link.inject({ kind: "down" });
      await leave();
      accepted(await sim.client.delete(id, { force: true }));
      await sim.sleep(3 * MINUTE);

      restore();
      const ended = await deleteCluster(sim, site.clusterId);
      await eventually(sim, () => expect(ended()?.type).toMatch(/DeleteSuccess$/), MINUTE);
      expect([held(), source(), ended()!.data.leftBehind]).toEqual([undefined, undefined, undefined]);
    },
    { ...WITHOUT_SWEEPS, operationTimeoutMs: 2 * MINUTE },
  ));
