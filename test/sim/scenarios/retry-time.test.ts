import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../kernel/scheduler.ts";
import type { Simulation } from "../world/simulation.ts";
import { eventually, fleetOf, placeSecret, simulate } from "./support.ts";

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

test.each([
  ["throttle", "Defer"],
  ["down", "Fail"],
] as const)(
  "a member that comes back while its removal is still being retried fails no revision (%s, %s)",
  (kind, onUnreachable) =>
    simulate(async (sim) => {
      const { putMember } = await fleetOf(sim, { east: "canary", north: "prod", west: "prod" });
      for (const name of ["east", "north", "west"]) await putMember(name, { labels: { placed: "yes" } });
      sim.rotate("db");
      const db = await placeSecret(sim, { selector: { placed: "yes" }, onUnreachable });
      await db.reaches({ state: "Completed" });

      const mend = sim.sites.get("west")!.link.inject({ kind });
      await putMember("west", { labels: { placed: "no" } });
      await sim.sleep(SECOND);
      await putMember("west", { labels: { placed: "yes" } });
      const next = sim.rotate("db");
      await sim.sleep(30 * SECOND);
      mend();

      const members = Array(3).fill({ state: "Completed" });
      await db.reaches({ revision: 2, state: "Completed", members }, 60 * SECOND);
      expect([db.heldAt("east"), db.heldAt("west"), failures(sim)]).toEqual([next.value, next.value, []]);
    }),
);

test("a removal that is refused for the whole operation timeout still fails the member that waits for it", () =>
  simulate(async (sim) => {
    const { putMember } = await fleetOf(sim, { east: "canary", north: "prod", west: "prod" });
    for (const name of ["east", "north", "west"]) await putMember(name, { labels: { placed: "yes" } });
    sim.rotate("db");
    const db = await placeSecret(sim, { selector: { placed: "yes" }, onUnreachable: "Fail" });
    await db.reaches({ state: "Completed" });

    sim.sites.get("west")!.link.inject({ kind: "down" });
    await putMember("west", { labels: { placed: "no" } });
    await sim.sleep(SECOND);
    await putMember("west", { labels: { placed: "yes" } });
    sim.rotate("db");

    await eventually(sim, () => expect(failures(sim)[0]?.data.error.code).toBe("ClusterUnreachable"), 11 * MINUTE);
  }));
