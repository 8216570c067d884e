import { expect, test } from "vitest";
import { HOUR, SECOND } from "../kernel/scheduler.ts";
import type { Simulation } from "../world/simulation.ts";
import { fleetOf, placeSecret, simulate } from "./support.ts";

const failures = ({ history }: Simulation) => history.events.filter(({ type }) => type === "FleetSync.Rollout.Failed");

test("a new pin has its own time to retry, although a long outage of the vault used up the last one's", () =>
  simulate(async (sim) => {
    await fleetOf(sim, { east: "canary", west: "prod" });
    sim.rotate("db");
    const db = await placeSecret(sim);
    await db.reaches({ state: "Completed" });
    const restoreVault = sim.links.vault.inject({ kind: "down" });
    await sim.sleep(HOUR + 60 * SECOND);
    restoreVault();

    const endThrottling = sim.sites.get("east")!.link.inject({ kind: "throttle" });
    const next = sim.rotate("db");
    await sim.sleep(10 * SECOND);
    endThrottling();

    // Within a minute, so by a retry and not by the next sweep.
    await db.reaches({ revision: 2, state: "Completed" }, 60 * SECOND);
    expect([db.heldAt("east"), db.heldAt("west"), failures(sim)]).toEqual([next.value, next.value, []]);
  }));
