// Scenarios are tests with a script of their own on the simulator. An hour of waiting takes a fraction of a second.
import { expect } from "vitest";
import { checkLeaks } from "../../promises/leaks.ts";
import { checkCrashes } from "../../promises/operations.ts";
import type { CallFacts, Link } from "../kernel/link.ts";
import { HOUR, SECOND } from "../kernel/scheduler.ts";
import { FLEET_ID, STRATEGY_ID } from "../operators/fleet.ts";
import type { InstallationSettings } from "../world/installation.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import { accepted, Simulation } from "../world/simulation.ts";

/** Every scenario also checks that no value leaks, and that nothing meets an unexpected error. */
export async function simulate(
  script: (sim: Simulation) => Promise<void>,
  settings: Partial<InstallationSettings> & { seed?: string } = {},
) {
  const sim = new Simulation(settings.seed ?? "scenario", settings);
  await sim.run(() => script(sim));
  expect([...checkLeaks(sim.history), ...checkCrashes(sim.history)]).toEqual([]);
}

/** `expect.poll` on virtual time: runs the assertions every second until they hold. */
export async function eventually(sim: Simulation, assert: () => unknown, withinMs = HOUR): Promise<void> {
  for (const deadlineMs = sim.nowMs + withinMs; ; await sim.sleep(SECOND)) {
    try {
      return void (await assert());
    } catch (error) {
      if (sim.nowMs >= deadlineMs) throw error;
    }
  }
}

/** `eventually` for a state that lasts. It looks less and less often, which makes a long wait cheap. */
export async function inTheEnd(sim: Simulation, assert: () => unknown, withinMs = HOUR): Promise<void> {
  for (const startMs = sim.nowMs; ; await sim.sleep(Math.max(SECOND, (sim.nowMs - startMs) / 4))) {
    try {
      return void (await assert());
    } catch (error) {
      if (sim.nowMs >= startMs + withinMs) throw error;
    }
  }
}

/** For a scenario in which no sweep may make up for work that was dropped. */
export const WITHOUT_SWEEPS = { sweepMs: 1000 * HOUR };

/** Waits for this many whole sweeps, wherever in a period it begins. */
export const sweeps = (sim: Simulation, count: number) => sim.sleep((count + 1) * sim.installation.settings.sweepMs);

/** A list that grows by each call that is sent over the link from now on. */
export function callsOn(link: Link) {
  const calls: Omit<CallFacts, "from">[] = [];
  link.observers.add(({ what, isWrite }) => calls.push({ what, isWrite }));
  return calls;
}

/** A fleet of Kubernetes clusters, by name and group, with the stages `canary` and `prod` and the namespace `shop`. */
export async function fleetOf(sim: Simulation, groups: Record<string, string>, { waitSeconds = 0 } = {}) {
  await sim.create(FLEET_ID, { location: "sim" });
  const stages = ["canary", "prod"].map((name) => ({ name, groups: [{ name }], afterStageWaitInSeconds: waitSeconds }));
  await sim.create(STRATEGY_ID, { properties: { strategy: { stages } } });
  const putMember = (name: string, properties: object) =>
    sim.create(`${FLEET_ID}/members/${name}`, {
      properties: { clusterResourceId: sim.sites.get(name)!.clusterId, group: groups[name], ...properties },
    });
  for (const name of Object.keys(groups)) {
    await sim.register(name, "kubernetes", ["shop"]);
    await putMember(name, {});
  }
  return { putMember };
}

/** The placement `db`, which puts the vault secret `db` in the Secret `shop/db`, stage by stage. */
export async function placeSecret(sim: Simulation, properties: object = {}) {
  const id = `${GROUP}/providers/FleetSync.Rollouts/placements/db`;
  const base = {
    fleetId: FLEET_ID,
    updateStrategyId: STRATEGY_ID,
    namespaces: ["shop"],
    secret: { vault: VAULT, data: { password: "db" } },
  };
  const put = (more: object = {}) =>
    sim.create(id, { location: "sim", properties: { ...base, ...properties, ...more } });
  const status = async () => (await sim.client.get(id)).properties.status;
  await put();
  return {
    id,
    put,
    status,
    post: async (action: string, body?: object) => accepted(await sim.client.post(id, action, body)),
    reaches: (wanted: object, withinMs?: number) =>
      eventually(sim, async () => expect(await status()).toMatchObject(wanted), withinMs),
    /** The password in one cluster. */
    heldAt: (site: string) => sim.sites.get(site)!.read({ thing: "secret", namespace: "shop", name: "db" })?.password,
  };
}

/** Such as `Rollout.Failed`. */
export const eventsOf = ({ history }: Simulation, name: string) =>
  history.events.filter(({ type }) => type === `FleetSync.${name}`);
