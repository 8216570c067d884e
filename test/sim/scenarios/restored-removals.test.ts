import { expect, test } from "vitest";
import { MINUTE } from "../kernel/scheduler.ts";
import { FLEET_ID } from "../operators/fleet.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import { jobspecOf, releaseName } from "../world/sites.ts";
import { accepted, type Simulation } from "../world/simulation.ts";
import { secretFleet } from "./secret-fleet.ts";
import { simulate, sweeps } from "./support.ts";

/** A placement whose store lacks its last revision, which has only added a key. */
async function restoredPlacement(sim: Simulation) {
  const fleet = await secretFleet(sim, { east: "canary", west: "prod" });
  const placement = await fleet.rollOut();
  const copy = sim.store.copy();
  await placement.put({ secret: { vault: VAULT, data: { password: "db", added: "db" } } });
  await placement.reaches({ revision: 2, state: "Completed" });
  await sim.installation.restore(copy);
  return { ...fleet, placement };
}

test("after a restore, a member that leaves keeps its later Secret until there is a new revision", () =>
  simulate(async (sim) => {
    const { members, v1, placement } = await restoredPlacement(sim);
    accepted(await sim.client.delete(`${FLEET_ID}/members/west`));
    await sweeps(sim, 1);
    expect(members.west.value("added")).toBe(v1);
    expect(JSON.stringify(await placement.status())).toContain("StoreBehindCluster");
    await placement.post("retry");
    await sweeps(sim, 1);
    expect([members.east.value(), members.west.value()]).toEqual([v1, undefined]);
  }));

test("after a restore, a placement's delete fails on later Secrets, and a forced one then leaves them", () =>
  simulate(async (sim) => {
    const { values, v1, placement } = await restoredPlacement(sim);
    accepted(await sim.client.delete(placement.id));
    await sweeps(sim, 2);
    expect((await sim.client.get(placement.id)).properties.provisioningState).toBe("Failed");
    accepted(await sim.client.delete(placement.id, { force: true }));
    await sweeps(sim, 1);
    expect([await sim.client.get(placement.id), values()]).toEqual([undefined, { east: v1, west: v1 }]);
  }));

test.each([
  [
    "flux",
    "kubernetes",
    (tag: string) => ({
      flux: { gitRepository: { url: "https://git.sim/shop", repositoryRef: { tag } }, kustomizations: { apps: {} } },
    }),
  ],
  ["job", "nomad", (command: string) => ({ nomadJob: { jobspec: jobspecOf("apps", command) } })],
] as const)("after a restore, a placement's delete leaves a later %s too", (thing, platform, payloadOf) =>
  simulate(async (sim) => {
    const site = await sim.register("east", platform, ["shop"]);
    await sim.create(FLEET_ID, { location: "sim" });
    await sim.create(`${FLEET_ID}/members/east`, { properties: { clusterResourceId: site.clusterId } });
    const id = `${GROUP}/providers/FleetSync.Rollouts/placements/apps`;
    const release = async (write: number) => {
      const properties = { fleetId: FLEET_ID, namespaces: ["shop"], ...payloadOf(releaseName(write)) };
      await sim.create(id, { location: "sim", properties });
      await sim.sleep(2 * MINUTE);
    };
    await release(1);
    const copy = sim.store.copy();
    await release(2);
    await sim.installation.restore(copy);
    for (const force of [false, true]) {
      accepted(await sim.client.delete(id, { force }));
      await sweeps(sim, 1);
      expect(site.read({ thing, namespace: "shop", name: "apps" })).toHaveProperty(releaseName(2));
    }
    expect(await sim.client.get(id)).toBeUndefined();
  }),
);
