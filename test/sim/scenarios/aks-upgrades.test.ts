import { expect, test } from "vitest";
import { SECOND } from "../kernel/scheduler.ts";
import { aksFleet, FULL } from "./aks-fleet.ts";
import { eventually, simulate, WITHOUT_SWEEPS } from "./support.ts";

test("ControlPlaneOnly leaves the pools, and Full with an alias then brings them along", () =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const cluster = await fleet.addAks("a");
    for (const [type, poolVersion] of Object.entries({ ControlPlaneOnly: "1.32.5", Full: "1.33.7" })) {
      const run = await fleet.startRun({ managedClusterUpdate: { upgrade: { type, kubernetesVersion: "1.33" } } });
      await run.reaches("Completed");
      expect(cluster.body.properties.currentKubernetesVersion).toBe("1.33.7");
      expect(cluster.pools[0].currentOrchestratorVersion).toBe(poolVersion);
    }
  }, WITHOUT_SWEEPS));

test("a failed upgrade is not taken for done, even when its operation cannot be read", () =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const cluster = await fleet.addAks("a");
    const failure = { code: "UpgradeFailed", message: expect.stringContaining("cannot be evicted") };
    sim.aks.failNextUpgrade(cluster.id, "A pod cannot be evicted.");
    const run = await fleet.startRun();
    await run.reaches("Failed");
    expect((await run.member("a")).status.error).toEqual(failure);

    fleet.refuse({ cluster, route: "operation", status: 403 });
    sim.aks.failNextUpgrade(cluster.id, "A pod cannot be evicted.");
    await run.post("start");
    await run.reaches("Failed");
    expect((await run.member("a")).status.error).toEqual(failure);

    await run.post("start");
    await run.reaches("Completed");
    expect(await run.states()).toEqual({ a: "Completed" });
    expect(cluster.upgrades.map(({ status }) => status)).toEqual(["Failed", "Failed", "Succeeded"]);
  }, WITHOUT_SWEEPS));

test.each([
  ["PUT", FULL],
  ["POST", { upgrade: { type: "NodeImageOnly" } }],
])("a crash before the answer to the %s sends no second one", (method, managedClusterUpdate) =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const cluster = await fleet.addAks("a");
    const { installation, links } = sim;
    let hasCrashed = false;
    links.arm.observers.add(({ isWrite }) => {
      if (!isWrite || hasCrashed) return;
      hasCrashed = true;
      for (const instance of installation.instances) installation.crash(instance, SECOND);
    });
    const run = await fleet.startRun({ managedClusterUpdate });
    await eventually(sim, async () => expect((await run.member("a")).message).toContain("is upgrading"));
    await run.reaches("Completed");
    expect([hasCrashed, await run.states()]).toEqual([true, { a: "Completed" }]);
    expect(fleet.requestsTo(cluster).filter((each) => each.method !== "GET")).toMatchObject([{ method }]);
  }),
);
