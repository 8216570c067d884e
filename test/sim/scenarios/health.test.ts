import { expect, test } from "vitest";
import { stepAllClocks } from "../faults.ts";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { STRATEGY_ID } from "../operators/fleet.ts";
import { secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { eventsOf, fleetOf, placeSecret, simulate } from "./support.ts";

const RINGS = { canary: "canary", prod: "prod" };

test("a member is done only when its workload has rolled out, and an old pod that is available does not count", () =>
  simulate(async (sim) => {
    const { v1, members, rollOut } = await secretFleet(sim, RINGS);
    const { canary, prod } = members;
    const placement = await rollOut(WITH_RESTART);
    canary.stall();
    sim.rotate("db");
    await canary.restarted(1);
    canary.report(false);
    await sim.sleep(9 * MINUTE);
    expect(await placement.member("canary")).toMatchObject({
      state: "Running",
      waitingFor: expect.stringContaining("old"),
    });
    expect(prod.value()).toBe(v1);
    canary.report(true);
    await placement.reaches({ revision: 2, state: "Completed" });
    expect([canary.restarts(), prod.restarts()]).toEqual([1, 1]);
  }));

test("faults that come and go neither defer an unhealthy member nor put its deadline off", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    const { link } = members.canary.site;
    // Longer than the operation timeout, which must not count from the first fault.
    const healthTimeoutMs = 25 * MINUTE;
    const placement = await rollOut({
      ...WITH_RESTART,
      healthTimeoutSeconds: healthTimeoutMs / SECOND,
      onFailure: "Halt",
    });
    sim.rotate("db", { isBad: true });
    await members.canary.restarted(1);
    const deadlineMs = sim.nowMs + healthTimeoutMs;

    const faultsAtMs: number[] = [];
    link.inject({
      kind: "down",
      only({ what }) {
        const isDue = what.includes("/deployments/") && sim.nowMs >= (faultsAtMs.at(-1) ?? 0) + 2 * MINUTE;
        if (isDue) faultsAtMs.push(sim.nowMs);
        return isDue;
      },
    });
    const states = new Set<string>();
    let status;
    do {
      await sim.sleep(SECOND);
      status = await placement.status();
      states.add(status.members[0].state);
    } while (status.state === "Running" && sim.nowMs < deadlineMs + MINUTE);
    expect(status.error?.code).toBe("HealthTimedOut");
    expect(faultsAtMs.length).toBeGreaterThan(10);
    expect(states).not.toContain("Deferred");
    expect(Math.abs(sim.nowMs - deadlineMs)).toBeLessThan(15 * SECOND);
  }));

test("health is checked again at the end of the wait", () =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, RINGS);
    const { canary, prod } = members;
    const placement = await rollOut({ ...WITH_RESTART, onFailure: "Halt" });
    const stages = [
      { name: "canary", groups: [{ name: "canary" }], afterStageWaitInSeconds: 1800 },
      { name: "prod", groups: [{ name: "prod" }] },
    ];
    await sim.create(STRATEGY_ID, { properties: { strategy: { stages } } });
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, stages: [{ waitUntil: expect.any(String) }, {}] });
    const { waitUntil } = (await placement.status()).stages[0];
    canary.report(false);
    await placement.reaches({ state: "Failed", error: { code: "WorkloadUnhealthy" } });
    expect(sim.nowMs).toBeGreaterThanOrEqual(Date.parse(waitUntil));
    expect(values()).toEqual({ canary: v2, prod: v1 });

    canary.report(true);
    await placement.post("start");
    await placement.reaches({ state: "Completed" });
    expect([canary.restarts(), prod.restarts()]).toEqual([1, 1]);
  }));

test("a rollback that fails says so, stays pinned back, and ends by itself once the workload mends", () =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, RINGS);
    const { canary } = members;
    const placement = await rollOut(WITH_RESTART);
    canary.stall();
    sim.rotate("db");
    await placement.reaches({
      state: "Failed",
      rolledBackTo: 1,
      message: expect.stringContaining("rollback has failed"),
    });
    expect([values(), canary.restarts()]).toEqual([{ canary: v1, prod: v1 }, 2]);
    canary.report(true);
    await placement.reaches({ state: "RolledBack" });
  }));

test("a member that is relabelled just as its stage's wait ends has its whole time for what that delivers", () =>
  simulate(async (sim) => {
    const { putMember } = await fleetOf(sim, { canary: "canary", prod: "prod" }, { waitSeconds: 600 });
    for (const site of sim.sites.values()) site.addWorkload("shop", "api", "db");
    sim.rotate("db");
    const overrides = [{ selector: { size: "large" }, patch: { secret: { data: { copy: "db" } } } }];
    const placement = await placeSecret(sim, { ...WITH_RESTART, overrides });
    await sim.sleep(MINUTE);
    stepAllClocks(sim, 10 * MINUTE);
    await putMember("canary", { labels: { size: "large" } });
    await placement.reaches({ state: "Completed" });
    expect(eventsOf(sim, "Rollout.Failed")).toEqual([]);
  }));
