import { expect, test } from "vitest";
import { HOUR } from "../kernel/scheduler.ts";
import { GATED, secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { simulate, sweeps, WITHOUT_SWEEPS } from "./support.ts";

test("stop lets running members end, start goes on, and a skipped member keeps its revision", () =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, { canary: "canary", one: "prod", two: "prod" });
    const placement = await rollOut(WITH_RESTART);
    expect((await sim.client.post(placement.id, "stop")).error?.status).toBe(409);
    members.canary.stall();
    const v2 = sim.rotate("db").value;
    await members.canary.restarted(1);
    expect((await placement.post("stop")).properties.status.state).toBe("Stopping");
    members.canary.report(true);
    await placement.reaches({ state: "Stopped" });
    await sweeps(sim, 2);
    expect(values()).toEqual({ canary: v2, one: v1, two: v1 });

    const skip = (name: string) => sim.client.post(placement.id, "skip", { targets: [{ type: "Member", name }] });
    expect((await skip("nobody")).error?.status).toBe(400);
    expect((await skip("two")).outcome).toBe("accepted");
    await placement.post("start");
    await placement.reaches({ state: "Completed", members: [{}, { revision: 2 }, { revision: 1, state: "Skipped" }] });
    expect([values(), members.one.restarts()]).toEqual([{ canary: v2, one: v2, two: v1 }, 1]);
  }));

test("pushNow reads the vault afresh, passes every gate, never rolls back, and bars what came before", () =>
  simulate(
    async (sim) => {
      const { values, place } = await secretFleet(sim, { canary: "canary", prod: "prod" });
      const placement = await place({ ...GATED, ...WITH_RESTART });
      await placement.approve(1);
      await placement.reaches({ state: "Completed" });
      // The one instance has only just read the vault, and nothing tells it of this version.
      const pushed = sim.rotate("db", { isBad: true, isAnnounced: false }).value;
      await placement.post("pushNow");
      await placement.reaches({ revision: 2, state: "Failed" });
      await sim.sleep(HOUR);
      expect(values()).toEqual({ canary: pushed, prod: pushed });
      for (const input of [{}, { revision: 1 }]) {
        expect((await sim.client.post(placement.id, "rollback", input)).error?.code).toBe("RevisionBarred");
      }
      expect(await placement.revisions()).toMatchObject([{ cause: "PushNow", barred: false }, { barred: true }]);
    },
    { ...WITHOUT_SWEEPS, instances: 1 },
  ));
