import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { aksFleet } from "./aks-fleet.ts";
import { eventually, simulate, WITHOUT_SWEEPS } from "./support.ts";

const SIDE_BY_SIDE = { strategy: { stages: [{ name: "prod", groups: [{ name: "east" }, { name: "west" }] }] } };

test("an unreachable member fails with the reason, and after a skip the run ends without redoing any", () =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const [a, b, c] = [await fleet.addAks("a"), await fleet.addAks("b"), await fleet.addAks("c")];
    fleet.refuse({ cluster: b, status: 503 });
    const run = await fleet.startRun();
    await run.reaches("Failed");
    expect(await run.states()).toEqual({ a: "Completed", b: "Failed", c: "NotStarted" });
    expect((await run.status()).status.error.details).toMatchObject([{ code: "AksUnreachable", target: "b" }]);

    expect((await run.skip("a")).error?.status).toBe(409);
    expect((await run.skip("b")).outcome).toBe("accepted");
    await run.post("start");
    await run.reaches("Completed");
    expect(await run.member("b")).toMatchObject({ status: { state: "Skipped" }, message: "Skipped on request." });
    expect([a, b, c].map(({ upgrades }) => upgrades.length)).toEqual([1, 0, 1]);
  }, WITHOUT_SWEEPS));

test("a stop lets a long upgrade finish, however far past the timeout, and begins no other", () =>
  simulate(
    async (sim) => {
      const fleet = await aksFleet(sim);
      const [a, b] = [await fleet.addAks("a"), await fleet.addAks("b")];
      const run = await fleet.startRun();
      await eventually(sim, () => expect(a.upgrades).toHaveLength(1));
      expect((await run.post("stop")).properties.status.status.state).toBe("Stopping");
      await run.reaches("Stopped");
      expect(Date.parse(a.upgrades[0].endTime!) - Date.parse(a.upgrades[0].startTime)).toBeGreaterThan(MINUTE);
      expect(await run.states()).toEqual({ a: "Completed", b: "NotStarted" });
      await run.post("start");
      await run.reaches("Completed");
      expect([a.upgrades.length, b.upgrades.length]).toEqual([1, 1]);
    },
    { ...WITHOUT_SWEEPS, operationTimeoutMs: 30 * SECOND },
  ));

test("a run goes on in other groups while one member does not answer", () =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const hung = await fleet.addAks("hung", { group: "east" });
    const others = [await fleet.addAks("a", { group: "west" }), await fleet.addAks("b", { group: "west" })];
    await sim.sleep(MINUTE);
    const before = fleet.requestsTo(hung).length;
    fleet.delayNextAnswer(hung, 9 * SECOND);
    const run = await fleet.startRun(SIDE_BY_SIDE);
    // The others' upgrades end at once, so that both fit into the time that one call may take.
    for (const cluster of others) {
      await eventually(sim, () => expect(cluster.upgrades).toHaveLength(1));
      cluster.finish();
    }
    await eventually(sim, async () =>
      expect(await run.states()).toEqual({ hung: "Running", a: "Completed", b: "Completed" }),
    );
    expect(fleet.requestsTo(hung)).toHaveLength(before + 1);
    await run.reaches("Completed");
  }, WITHOUT_SWEEPS));

test("a run that is stopped does not wait for a throttled member, which sends nothing until the next start", () =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const cluster = await fleet.addAks("a");
    fleet.refuse({ cluster, method: "PUT", status: 429, retryAfterSeconds: 600, times: 1 });
    const run = await fleet.startRun();
    await eventually(sim, async () => expect((await run.member("a")).message).toContain("Trying again"));
    await run.post("stop");
    await run.reaches("Stopped", 5 * SECOND);
    await sim.sleep(20 * MINUTE);
    expect([await run.states(), cluster.upgrades]).toEqual([{ a: "NotStarted" }, []]);
    await run.post("start");
    await run.reaches("Completed");
    expect(await run.states()).toEqual({ a: "Completed" });
  }, WITHOUT_SWEEPS));

test("a run begins no upgrade on a member that was being read when another failed", () =>
  simulate(async (sim) => {
    const fleet = await aksFleet(sim);
    const late = await fleet.addAks("late", { group: "east" });
    const broken = await fleet.addAks("broken", { group: "west", stopped: true });
    await sim.sleep(MINUTE);
    const before = fleet.requestsTo(late).length;
    fleet.delayNextAnswer(late, 9 * SECOND);
    fleet.delayNextAnswer(broken, 2 * SECOND);
    const run = await fleet.startRun(SIDE_BY_SIDE);
    await sim.sleep(6 * SECOND);
    expect(fleet.requestsTo(late)).toHaveLength(before + 1);
    expect(await run.states()).toEqual({ late: "Running", broken: "Failed" });
    await run.reaches("Failed");
    expect([await run.states(), late.upgrades]).toEqual([{ late: "NotStarted", broken: "Failed" }, []]);
  }, WITHOUT_SWEEPS));
