import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { startWorld } from "../support/use-world.ts";
import { addSecretFleet } from "./support.ts";

const PROD = ["p1", "p2", "p3"];
const NAMES = ["c1", "c2", ...PROD];
const member = fc.constantFrom(...NAMES);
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

test.each([11, 12])(
  "seed %i: no member gets ahead of its stage, and each holds its pin once the faults stop",
  async (seed) => {
    const world = await startWorld({
      env: { FLEETSYNC_SWEEP_SECONDS: "0.7", FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "1" },
    });
    const fleet = await addSecretFleet(world, { c1: "canary", c2: undefined, p1: "prod", p2: "prod", p3: undefined });
    const placement = fleet.place({ ...fleet.staged, approvalBefore: ["prod"] });
    await placement.put();

    // The model: production may hold only what this test has approved, and that only after a canary has held it.
    const valueByVersion = new Map([[fleet.object.version, "v1"]]);
    const approved = new Set<string | undefined>([undefined]);
    const valueOf = async (revision: number) =>
      valueByVersion.get(
        (await placement.revisions()).find((each: any) => each.revision === revision).objects[0].version,
      );
    const violations: string[] = [];
    let watching = true;
    const watcher = (async () => {
      for (; watching; await sleep(25)) {
        for (const name of PROD) {
          const held = await fleet.members[name].value();
          if (!approved.has(held)) violations.push(`${name} held ${held}`);
        }
      }
    })();
    async function approve() {
      const { awaitingApproval, revision } = await placement.status();
      if (!awaitingApproval) return;
      const value = await valueOf(revision);
      const onCanary = [await fleet.members.c1.value(), await fleet.members.c2.value()];
      // A newer revision, or a deleted Secret, may have come between the two looks.
      if (!onCanary.includes(value)) return;
      approved.add(value);
      await placement.act("approve", { stage: "prod", revision });
    }

    const announced: ReturnType<typeof world.vault.setSecret>[] = [];
    for (const next of fc.sample(step, { seed, numRuns: 36 }) as any[]) {
      const chosen = fleet.members[next.member];
      if (next.do === "rotate") {
        const value = `v${valueByVersion.size + 1}`;
        announced.unshift(world.vault.setSecret(fleet.object.name, value));
        valueByVersion.set(announced[0].version, value);
        // None at all, or the new one followed by older ones again.
        for (const version of announced.slice(0, next.events)) await world.announce(version);
      }
      if (next.do === "approve") await approve();
      if (next.do === "crash") await world.restart();
      if (next.do === "rollback") await placement.act("rollback");
      if (next.do === "join") await chosen.join({ group: PROD.includes(next.member) ? "prod" : "canary" });
      if (next.do === "cut off") chosen.proxy.refuse();
      if (next.do === "restore") chosen.proxy.restore();
      if (next.do === "delete the Secret") await chosen.removeSecret();
      await sleep(150);
    }

    for (const { proxy } of Object.values(fleet.members)) proxy.restore();
    const strays = async () => {
      const { members } = await placement.status();
      const holdsPin = async ({ name, revision }: any) =>
        (await fleet.members[name].value()) === (revision && (await valueOf(revision)));
      return (await Promise.all(members.map(async (each: any) => ((await holdsPin(each)) ? [] : each)))).flat();
    };
    await expect.poll(strays).toEqual([]);

    await fleet.rotate("last");
    valueByVersion.set(world.vault.find("secret", fleet.object.name)!.version, "last");
    await expect.poll(() => approve().then(fleet.values)).toMatchObject({ c1: "last", p1: "last", p2: "last" });
    await expect.poll(strays).toEqual([]);
    watching = false;
    await watcher;
    expect(violations).toEqual([]);
  },
);
