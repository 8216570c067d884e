import { expect, test } from "vitest";
import { secretFleet } from "./secret-fleet.ts";
import { inTheEnd, simulate, sweeps } from "./support.ts";

const GROUPS = { a: "canary", b: "canary", prod: "prod" };

test("an unreachable member is deferred and catches up, but a stage with only deferred members does not pass", () =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, GROUPS);
    const placement = await rollOut();
    const [restoreA, restoreB] = [members.a.cutOff(), members.b.cutOff()];
    const v2 = sim.rotate("db").value;
    const waiting = {
      state: "Running",
      members: [{ state: "Deferred" }, { state: "Deferred" }, { state: "NotStarted" }],
    };
    await placement.reaches(waiting);
    await sweeps(sim, 4);
    expect(await placement.status()).toMatchObject(waiting);

    restoreA();
    await placement.reaches({
      state: "Completed",
      members: [{ state: "Completed" }, { state: "Deferred", error: { code: "ClusterUnreachable" } }, {}],
    });
    expect(values()).toEqual({ a: v2, b: v1, prod: v2 });
    restoreB();
    await inTheEnd(sim, async () => expect(await placement.member("b")).toMatchObject({ state: "Completed" }));
    expect(members.b.value()).toBe(v2);
  }));

test("with onUnreachable Fail an unreachable member fails the rollout, and a failed first revision halts", () =>
  simulate(async (sim) => {
    const { v1, members, values, place } = await secretFleet(sim, GROUPS);
    members.b.cutOff();
    const placement = await place({ onUnreachable: "Fail" });
    await placement.reaches({ state: "Failed", error: { code: "ClusterUnreachable" } });
    await sweeps(sim, 2);
    expect(values()).toEqual({ a: v1, b: undefined, prod: undefined });
  }));
