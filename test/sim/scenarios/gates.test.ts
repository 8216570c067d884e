import fc from "fast-check";
import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { FLEET_ID } from "../operators/fleet.ts";
import { VAULT } from "../world/outside.ts";
import { accepted } from "../world/simulation.ts";
import { GATED, secretFleet } from "./secret-fleet.ts";
import { inTheEnd, simulate, sweeps } from "./support.ts";

test("a selector that lets go of production waits at the gate, and a rollback brings the canary back", () =>
  simulate(async (sim) => {
    const { v1, values, putMember, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    await putMember("canary", { labels: { site: "canary" } });
    const placement = await rollOut(GATED);
    await placement.put({ selector: { tier: "egde" } });
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    await sweeps(sim, 2);
    expect(values()).toEqual({ canary: undefined, prod: v1 });
    await placement.post("rollback");
    await inTheEnd(sim, () => expect(values()).toEqual({ canary: v1, prod: v1 }));
    await placement.put({ selector: { site: "canary" } });
    await placement.approve(3);
    await inTheEnd(sim, () => expect(values()).toEqual({ canary: v1, prod: undefined }));
    await placement.reaches({ state: "Completed", members: [{ name: "canary" }] });
  }));

test("a rollback takes nothing to a stage that was skipped", () =>
  simulate(async (sim) => {
    const { v1, values, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    const placement = await rollOut(GATED);
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    await placement.post("skip", { targets: [{ type: "Stage", name: "prod" }] });
    await placement.reaches({ state: "Completed" });
    sim.rotate("db");
    await placement.reaches({ revision: 3, awaitingApproval: "prod" });
    await placement.post("rollback");
    await placement.reaches({ state: "RolledBack" });
    await sweeps(sim, 2);
    expect(await placement.status()).toMatchObject({ members: [{ revision: 2 }, { revision: 1 }] });
    expect(values()).toEqual({ canary: v2, prod: v1 });
  }));

const GROUPS = { c1: "canary", c2: "canary", p1: "prod", p2: "prod", p3: "prod" };
type Name = keyof typeof GROUPS;
const member = fc.constantFrom(...(Object.keys(GROUPS) as Name[]));
const step = fc.oneof(
  { weight: 4, arbitrary: fc.record({ do: fc.constant("rotate"), events: fc.integer({ min: 0, max: 3 }) }) },
  { weight: 5, arbitrary: fc.record({ do: fc.constant("approve") }) },
  { weight: 1, arbitrary: fc.record({ do: fc.constant("crash") }) },
  { weight: 1, arbitrary: fc.record({ do: fc.constant("rollback") }) },
  {
    weight: 5,
    arbitrary: fc.record({ do: fc.constantFrom("join", "cut off", "restore", "delete the Secret"), member }),
  },
);

test.each([11, 12])("seed %i: no member gets ahead of its stage, and each holds its pin once the faults stop", (seed) =>
  simulate(
    async (sim) => {
      const { members, values, putMember, place } = await secretFleet(sim, GROUPS);
      for (const name of ["c2", "p3"]) accepted(await sim.client.delete(`${FLEET_ID}/members/${name}`));
      await sim.sleep(MINUTE);
      const placement = await place(GATED);

      // The model: production may hold only what this test has approved, and that only after a canary has held it.
      const approvedAtMs = new Map<string, number>();
      async function valueOf(revision: number) {
        const { objects } = (await placement.revisions()).find((each: any) => each.revision === revision);
        return sim.history.versions.find(({ version }) => version === objects[0].version)!.value;
      }
      async function approve() {
        const { awaitingApproval, revision } = await placement.status();
        if (!awaitingApproval) return;
        const value = await valueOf(revision);
        // A newer revision, or a deleted Secret, may have come between the two looks.
        if (![members.c1.value(), members.c2.value()].includes(value)) return;
        if (!approvedAtMs.has(value)) approvedAtMs.set(value, sim.nowMs);
        await sim.client.post(placement.id, "approve", { stage: "prod", revision });
      }

      const random = sim.random.fork("steps");
      for (const next of fc.sample(step, { seed, numRuns: 36 }) as any[]) {
        const site = members[next.member as Name]?.site;
        if (next.do === "rotate") {
          sim.rotate("db", { isAnnounced: false });
          for (let sent = 0; sent < next.events; sent++) sim.eventQueue.send({ VaultName: VAULT, ObjectName: "db" });
        }
        if (next.do === "approve") await approve();
        if (next.do === "crash") for (const each of sim.installation.instances) sim.installation.crash(each, SECOND);
        if (next.do === "rollback") await sim.client.post(placement.id, "rollback");
        if (next.do === "join") await putMember(next.member, {});
        if (next.do === "cut off") site.link.inject({ kind: "down" });
        if (next.do === "restore") site.link.faults.clear();
        if (next.do === "delete the Secret") site.remove({ thing: "secret", namespace: "shop", name: "db" });
        await sim.sleep(random.anyScale(150, 15 * MINUTE));
      }

      for (const { site } of Object.values(members)) site.link.faults.clear();
      async function expectPinsHeld() {
        for (const { name, revision } of (await placement.status()).members) {
          expect(members[name as Name].value(), name).toBe(revision && (await valueOf(revision)));
        }
      }
      await inTheEnd(sim, expectPinsHeld);

      const last = sim.rotate("db").value;
      await inTheEnd(sim, async () => {
        await approve();
        expect(values()).toMatchObject({ c1: last, p1: last, p2: last });
      });
      await inTheEnd(sim, expectPinsHeld);
      const inProduction = sim.history.sightings.filter(({ target, data }) => target.startsWith("p") && data);
      expect(inProduction).not.toEqual([]);
      expect(inProduction.filter(({ data, atMs }) => atMs < (approvedAtMs.get(data!.password) ?? Infinity))).toEqual(
        [],
      );
    },
    { seed: String(seed) },
  ),
);

test("a canary that moves behind the gate loses the revision that it brought, also when the one before does not select it", () =>
  simulate(async (sim) => {
    const { putMember, rollOut, values } = await secretFleet(sim, { mover: "canary", prod: "prod" });
    const placement = await rollOut({ selector: { tier: "edge" } });
    await placement.put({ ...GATED, selector: undefined });
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    expect(values().mover).toBeDefined();
    await putMember("mover", { group: "prod" });
    await sweeps(sim, 1);
    expect(values()).toEqual({ mover: undefined, prod: undefined });
  }));
