import { expect, test } from "vitest";
import { checkNeverOlder } from "../../promises/values.ts";
import { stepAllClocks } from "../faults.ts";
import { HOUR, MINUTE, SECOND } from "../kernel/scheduler.ts";
import { setUpProviderClass, SyncOperator } from "../operators/syncs.ts";
import { VAULT } from "../world/outside.ts";
import type { KubernetesSite } from "../world/sites.ts";
import { eventually, fleetOf, placeSecret, simulate } from "./support.ts";

test("an instance that holds an older vault read writes no older value, though its clock is a minute ahead", () =>
  simulate(async (sim) => {
    const [ahead, other] = sim.installation.instances;
    ahead.clock.offsetMs = MINUTE;
    await setUpProviderClass(sim);
    for (const name of ["east", "west"]) {
      await new SyncOperator(sim, sim.random, await sim.register(name, "kubernetes", ["team"]), name).setUp();
    }
    await sim.sleep(2 * MINUTE);

    // The first instance reads the first rotation for east. The message for west is held up.
    const send = sim.workQueue.send.bind(sim.workQueue);
    sim.workQueue.send = (body, notBeforeMs) => {
      if (body.lane?.endsWith("/west")) sim.scheduler.after(4 * SECOND, () => send(body, notBeforeMs));
      else send(body, notBeforeMs);
    };
    other.process!.pause(SECOND);
    sim.rotate("shared-password");
    await sim.sleep(SECOND);
    sim.workQueue.send = send;

    // The other instance delivers the second rotation to both, and then the first gets that message.
    ahead.process!.pause(2 * SECOND);
    const newest = sim.rotate("shared-password");
    await sim.sleep(2 * SECOND);
    other.process!.pause(10 * SECOND);
    await sim.sleep(10 * SECOND);

    expect([...checkNeverOlder(sim.history)]).toEqual([]);
    expect(sim.sites.get("west")!.read({ thing: "secret", namespace: "team", name: "west" })?.password).toBe(
      newest.value,
    );
  }));

test("the next sweep catches a deferred member up, though the clock has stepped back an hour", () =>
  simulate(async (sim) => {
    await fleetOf(sim, { east: "canary", north: "prod", west: "prod" });
    sim.rotate("db");
    const db = await placeSecret(sim);
    await db.reaches({ state: "Completed" });
    const mend = sim.sites.get("west")!.link.inject({ kind: "down" });
    const next = sim.rotate("db");
    await db.reaches({ revision: 2, state: "Completed", members: [{}, {}, { state: "Deferred" }] });
    // By then a sweep has found the cluster offline, so its own probe is waiting on a timer too.
    await sim.sleep(6 * MINUTE);

    stepAllClocks(sim, -HOUR);
    await sim.sleep(MINUTE);
    mend();

    await eventually(sim, () => expect(db.heldAt("west")).toBe(next.value), 6 * MINUTE);
  }));

test("a stage's wait starts over when the clock steps back, and does not last until the clock has caught up", () =>
  simulate(async (sim) => {
    await fleetOf(sim, { east: "canary", west: "prod" }, { waitSeconds: 600 });
    sim.rotate("db");
    const db = await placeSecret(sim);
    await db.reaches({ members: [{ state: "Completed" }, { state: "NotStarted" }] });

    stepAllClocks(sim, -HOUR);
    await sim.sleep(9 * MINUTE);
    expect(db.heldAt("west")).toBeUndefined();
    await eventually(sim, () => expect(db.heldAt("west")).toBeDefined(), 7 * MINUTE);
  }));

test("health is checked again at the end of a wait, though the member's round is from a clock that was ahead", () =>
  simulate(async (sim) => {
    await fleetOf(sim, { east: "canary", west: "prod" }, { waitSeconds: 600 });
    const east = sim.sites.get("east") as KubernetesSite;
    east.addWorkload("shop", "api", "db");
    const first = sim.rotate("db");
    const secret = { vault: VAULT, data: { password: "db" }, restart: [{ kind: "Deployment", name: "api" }] };
    const db = await placeSecret(sim, { secret });
    await db.reaches({ state: "Completed" });
    sim.rotate("db");
    await db.reaches({ revision: 2, members: [{ state: "Completed" }, { state: "NotStarted" }] });

    stepAllClocks(sim, -HOUR);
    // During the wait its pods are replaced, and the new ones crash.
    east.model.options.acceptsSecret = (data) => data.password === first.value;
    east.model.edit("Deployment", "shop", "api", { spec: { template: { metadata: { labels: { again: "1" } } } } });

    await db.reaches({ state: "RolledBack", error: { code: "WorkloadUnhealthy" } }, 2 * HOUR);
    expect(db.heldAt("west")).toBe(first.value);
  }));
