import { expect, test, vi } from "vitest";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { FLEET_ID } from "../operators/fleet.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";
import { secretFleet } from "./secret-fleet.ts";
import { callsOn, eventually, inTheEnd, simulate, WITHOUT_SWEEPS } from "./support.ts";

test("a hundred events about one secret share a few reads, and a rotation just before the last is not lost", () =>
  simulate(
    async (sim) => {
      const { members, rollOut } = await secretFleet(sim, { a: "canary" });
      await rollOut();
      const reads = callsOn(sim.links.vault);
      for (let count = 0; count < 99; count++, await sim.sleep(10)) {
        sim.eventQueue.send({ VaultName: VAULT, ObjectName: "db" });
      }
      await sim.sleep(200);
      const { value } = sim.rotate("db");
      await eventually(sim, () => expect(members.a.value()).toBe(value), 5 * SECOND);
      expect(reads.length).toBeLessThanOrEqual(10);
    },
    { ...WITHOUT_SWEEPS, instances: 1 },
  ));

/** Begins a rotation that is one job, which takes over a minute. */
async function rotateSlowly(sim: Simulation) {
  const namespaces = Array.from({ length: 130 }, (_, index) => `team-${index}`);
  const site = await sim.register("edge", "kubernetes", namespaces);
  const allHold = (value: string) =>
    expect(namespaces.map((namespace) => site.read({ thing: "secret", namespace, name: "db" })?.password)).toEqual(
      namespaces.map(() => value),
    );
  const first = sim.rotate("db").value;
  await sim.create(FLEET_ID, { location: "sim" });
  await sim.create(`${FLEET_ID}/members/edge`, { properties: { clusterResourceId: site.clusterId } });
  const properties = { fleetId: FLEET_ID, namespaces, secret: { vault: VAULT, data: { password: "db" } } };
  await sim.create(`${GROUP}/providers/FleetSync.Rollouts/placements/db`, { location: "sim", properties });
  await inTheEnd(sim, () => allHold(first));
  await sim.sleep(10 * SECOND);

  const speedUp = site.link.inject({ kind: "slow", delayMs: 9 * SECOND });
  const callers = new Set<string>();
  site.link.observers.add(({ from }) => callers.add(from.name));
  const { value } = sim.rotate("db");
  return { callers, speedUp, delivered: (withinMs: number) => inTheEnd(sim, () => allHold(value), withinMs) };
}

test("a slow job is sent to no further instance while it runs, and is taken over when its instance dies", () =>
  simulate(
    async (sim) => {
      const { callers, speedUp, delivered } = await rotateSlowly(sim);
      const send = vi.spyOn(sim.workQueue, "send");
      await sim.sleep(60 * SECOND);
      const sent = send.mock.calls.map(([{ job }]) => job);
      expect(sent).toEqual([...new Set(sent)]);

      // Nor does a further instance run it if a copy of its message comes all the same.
      for (const [message] of [...send.mock.calls]) for (let copy = 0; copy < 5; copy++) sim.workQueue.send(message);
      await sim.sleep(6 * SECOND);
      expect(callers.size).toBe(1);

      sim.installation.crash(
        sim.installation.instances.find(({ name }) => callers.has(name))!,
        60 * MINUTE,
      );
      speedUp();
      await delivered(90 * SECOND);
      expect(callers.size).toBeGreaterThan(1);
    },
    { ...WITHOUT_SWEEPS, instances: 3 },
  ));
