import { expect, test } from "vitest";
import { MINUTE } from "../kernel/scheduler.ts";
import { eventually, fleetOf, placeSecret, simulate } from "./support.ts";

test.each(["rollback", "pushNow"])(
  "a member that is relabelled before a %s has moved its pin still leaves what was undone",
  (action) =>
    simulate(async (sim) => {
      const { putMember } = await fleetOf(sim, { east: "canary", west: "prod" });
      const first = sim.rotate("db");
      const db = await placeSecret(sim, { approvalBefore: ["prod"] });
      for (const revision of [1, 2]) {
        await db.reaches({ revision, awaitingApproval: "prod" });
        await db.post("approve", { stage: "prod", revision });
        await db.reaches({ state: "Completed" });
        if (revision === 1) sim.rotate("db");
      }

      // With the bus down, one pass meets all three changes.
      const restoreBus = sim.links.bus.inject({ kind: "down" });
      const wanted = action === "pushNow" ? sim.rotate("db", { isAnnounced: false }) : first;
      await db.post(action);
      await db.put({ healthTimeoutSeconds: 30 });
      await putMember("west", { labels: { size: "large" } });
      restoreBus();

      await db.reaches({ awaitingApproval: "prod" });
      await eventually(sim, () => expect(db.heldAt("west")).toBe(wanted.value), MINUTE);
    }),
);
