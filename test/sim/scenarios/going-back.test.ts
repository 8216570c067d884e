import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../kernel/scheduler.ts";
import { stepAllClocks } from "../faults.ts";
import { VAULT } from "../world/outside.ts";
import { accepted } from "../world/simulation.ts";
import { GATED, secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { eventually, inTheEnd, simulate, sweeps } from "./support.ts";
import { objectIn } from "./synced-secret.ts";

const RINGS = { canary: "canary", prod: "prod" };
const SHORT = { ...WITH_RESTART, healthTimeoutSeconds: 20 };
const BAD_SPEC = { secret: { vault: VAULT, data: { password: { object: "db", property: "absent" } } } };
const codes = ({ warnings }: any) => warnings.map(({ code }: any) => code);

test("retry rolls a rolled-back rotation out again, and its dry run says so and changes nothing", () =>
  simulate(async (sim) => {
    const { members, values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(SHORT);
    const { options } = members.canary.site.model;
    const { value, version } = sim.rotate("db");
    options.acceptsSecret = ({ password }) => password !== value;
    await placement.reaches({ state: "RolledBack" });
    expect((await sim.client.post(placement.id, "start")).error?.message).toContain("'retry'");
    const { properties } = await sim.client.get(placement.id);
    expect(codes(await placement.post("whatIf", { location: "sim", properties }))).toEqual(["VersionFailedBefore"]);

    const stored = () => [sim.history.events.length, Object.keys(sim.history.operations).length];
    const before = stored();
    const dryRun = await placement.post("retry", { dryRun: true });
    expect(dryRun).toMatchObject({ revision: undefined, objects: [{ name: "db", version }], specChanges: [] });
    expect([codes(dryRun), stored()]).toEqual([["NothingNewInVault", "VersionFailedBefore"], before]);

    options.acceptsSecret = () => true;
    await placement.post("retry", { from: 2 });
    await placement.reaches({ revision: 3, state: "Completed" });
    expect(values()).toEqual({ canary: value, prod: value });
    expect(codes(await placement.post("whatIf", { location: "sim", properties }))).toEqual([]);
    for (const action of ["retry", "rollback", "pushNow"]) {
      expect((await sim.client.post(placement.id, action, { from: 2 })).error).toMatchObject({
        status: 409,
        code: "RevisionMismatch",
      });
    }
    // A version is retired by the review that follows the rollout.
    await eventually(
      sim,
      async () =>
        expect(await placement.post("rollback", { dryRun: true })).toMatchObject({
          revision: 1,
          warnings: [{ code: "VersionRetired" }],
        }),
      MINUTE,
    );
  }));

test("retry brings back the spec that was rolled back, through its gate", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(GATED);
    await placement.put({ secret: { vault: VAULT, data: { password: "db", copy: "db" } } });
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    await placement.post("rollback");
    await placement.reaches({ state: "RolledBack" });
    const { specChanges } = await placement.post("retry", { dryRun: true });
    expect(specChanges).toEqual([{ field: "properties.secret.data.copy", to: "db" }]);
    await placement.post("retry");
    await placement.reaches({ revision: 3, awaitingApproval: "prod" });
    expect([members.canary.value("copy"), members.prod.value("copy")]).toEqual([expect.any(String), undefined]);
  }));

test("a push that crashed is never gone back to, by hand or after a failure", () =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(SHORT);
    sim.rotate("db", { isBad: true, isAnnounced: false });
    await placement.post("pushNow");
    await placement.reaches({ revision: 2, state: "Failed" });
    sim.rotate("db", { isBad: true });
    await placement.reaches({ revision: 3, state: "Failed", message: expect.stringContaining("no earlier revision") });
    const good = sim.rotate("db").value;
    await placement.reaches({ revision: 4, state: "Completed" });

    for (const body of [{}, { revision: 2 }])
      expect((await sim.client.post(placement.id, "rollback", body)).error?.status).toBe(409);
    expect(values()).toEqual({ canary: good, prod: good });
  }));

test("undoing a rollback brings every member forward, also when a newer revision has begun meanwhile", () =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(GATED);
    const v2 = sim.rotate("db").value;
    await placement.approve(2);
    await placement.reaches({ revision: 2, state: "Completed" });
    await placement.post("rollback", { revision: 1 });
    await placement.reaches({ state: "RolledBack", rolledBackTo: 1 });
    sim.rotate("db");
    await placement.reaches({ revision: 3, awaitingApproval: "prod" });

    await placement.post("rollback", { revision: 2 });
    await placement.reaches({ state: "RolledBack", rolledBackTo: 2 });
    expect(values()).toEqual({ canary: v2, prod: v2 });
  }));

test("after a push that found nothing new, the leaked value stays out, also by way of a later spec", () =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(SHORT);
    expect(codes(await placement.post("pushNow", { dryRun: true }))).toEqual(["NothingNewInVault"]);
    await placement.post("pushNow");
    await placement.reaches({ revision: 2, state: "Completed" });
    await placement.put({ secret: { ...SHORT.secret, secretLabels: { team: "shop" } } });
    await placement.reaches({ revision: 3, state: "Completed" });
    const bad = sim.rotate("db", { isBad: true }).value;
    await placement.reaches({ revision: 4, state: "Failed" });
    expect(values().canary).toBe(bad);
    sim.rotate("db");
    await placement.reaches({ revision: 5, state: "Completed" });

    for (const revision of [undefined, 2, 3]) {
      expect((await sim.client.post(placement.id, "rollback", { revision })).error?.code).toBe("RevisionBarred");
    }
  }));

test("a push of a rotation that waits at its gate can be gone back to", () =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ ...SHORT, ...GATED });
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    expect(codes(await placement.post("pushNow", { dryRun: true }))).toEqual([]);
    await placement.post("pushNow");
    await placement.reaches({ revision: 3, state: "Completed" });
    sim.rotate("db", { isBad: true });
    await placement.reaches({ state: "RolledBack", rolledBackTo: 3 });
    expect(values()).toEqual({ canary: v2, prod: v2 });
  }));

test.each([false, true])("a push leaves a failed spec out (a rotation has superseded it: %s)", (isAnnounced) =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ onFailure: "Halt" });
    await placement.put(BAD_SPEC);
    await placement.reaches({ revision: 2, state: "Failed" });
    const v2 = sim.rotate("db", { isAnnounced }).value;
    if (isAnnounced) await placement.reaches({ revision: 3 });
    expect(codes(await placement.post("pushNow", { dryRun: true }))).toContain("SpecLeftOut");
    await placement.post("pushNow");
    await placement.reaches({ state: "Completed" });
    await sweeps(sim, 1);
    expect([values(), (await placement.status()).state]).toEqual([{ canary: v2, prod: v2 }, "Completed"]);
  }),
);

test("a push is refused when the only spec there has ever been has failed", () =>
  simulate(async (sim) => {
    const { place } = await secretFleet(sim, RINGS);
    const placement = await place(BAD_SPEC);
    await placement.reaches({ state: "Failed" });
    expect((await sim.client.post(placement.id, "pushNow")).error?.status).toBe(409);
  }));

test.each([
  ["pushNow", 0],
  ["approve", 0],
  ["pushNow", -HOUR],
])("what %s replaced does not return with a restored store, nor by a rollback (clocks step by %d ms)", (how, stepMs) =>
  simulate(async (sim) => {
    const { members, values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ ...WITH_RESTART, ...GATED });
    const copy = sim.backends[0].store.copy();
    const v2 = sim.rotate("db", { isAnnounced: how === "approve" }).value;
    await (how === "approve" ? placement.approve(2) : placement.post("pushNow"));
    await placement.reaches({ revision: 2, state: "Completed" });
    const seen = sim.history.sightings.length;

    stepAllClocks(sim, stepMs);
    await sim.installation.restore(copy);
    await inTheEnd(sim, async () => expect((await placement.member("prod")).error?.code).toBe("StoreBehindCluster"));
    expect(codes(await placement.status())).toEqual(["StoreBehindCluster"]);
    expect((await sim.client.post(placement.id, "rollback", { revision: 1 })).outcome).toBe("refused");
    // Nor is a Secret that is lost now repaired with the old value.
    sim.asAnotherTool(() => members.prod.site.model.delete("Secret", "shop", "db"));
    await sweeps(sim, 1);
    expect(members.prod.value()).toBeUndefined();

    const { revision } = (await placement.post("retry")).properties.status;
    await placement.approve(revision);
    await placement.reaches({ state: "Completed", warnings: [] });
    expect([values(), (await placement.status()).error]).toEqual([{ canary: v2, prod: v2 }, undefined]);
    expect((await sim.client.post(placement.id, "rollback", { revision: 1 })).error?.code).toBe("RevisionBarred");
    expect(sim.history.sightings.slice(seen).filter(({ data }) => data && data.password !== v2)).toEqual([]);
  }),
);

test("a store from before an approval takes nothing back, and needs only that approval again", () =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(GATED);
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    const copy = sim.backends[0].store.copy();
    await placement.approve(2);
    await placement.reaches({ state: "Completed" });
    await sim.installation.restore(copy);
    await sweeps(sim, 1);
    expect([values(), (await placement.member("prod")).error?.code]).toEqual([
      { canary: v2, prod: v2 },
      "StoreBehindCluster",
    ]);
    await placement.approve(2);
    await placement.reaches({ revision: 2, state: "Completed", warnings: [] });
  }));

test("a restored store does not deliver again what a lost rollback undid", () =>
  simulate(async (sim) => {
    const { v1, values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut();
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Completed" });
    const copy = sim.backends[0].store.copy();
    await placement.post("rollback");
    await placement.reaches({ state: "RolledBack" });
    await sim.installation.restore(copy);
    await sweeps(sim, 2);
    expect([values(), (await placement.status()).error?.code]).toEqual([
      { canary: v1, prod: v1 },
      "StoreBehindCluster",
    ]);
  }));

test("a workload rolls for the last value, although the restored store counts its restarts again", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary" });
    const placement = await rollOut(WITH_RESTART);
    const copy = sim.backends[0].store.copy();
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Completed" });
    const password = sim.rotate("db", { isAnnounced: false }).value;
    await sim.installation.restore(copy);
    await sim.sleep(MINUTE);
    accepted(await sim.client.post(placement.id, "retry"));
    await placement.reaches({ revision: 2, state: "Completed" });
    expect([members.canary.site.startedWith("shop", "api"), members.canary.restarts()]).toEqual([{ password }, 2]);
  }));

test("a store from before a member's first delivery does not write over what a later placement of that name has delivered", () =>
  simulate(async (sim) => {
    const { members, place } = await secretFleet(sim, { canary: "canary", other: "canary" });
    const mend = members.canary.cutOff();
    const first = await place();
    await first.reaches({ members: [{ state: "Deferred" }, { state: "Completed" }] });
    const copy = sim.backends[0].store.copy();
    mend();
    await sim.client.delete(first.id);
    await inTheEnd(sim, async () => expect(await sim.client.get(first.id)).toBeUndefined());
    const v2 = sim.rotate("db").value;
    const second = await place({ secret: { vault: VAULT, data: { password: "db", copy: "db" } } });
    await second.reaches({ state: "Completed" });
    const seen = sim.history.sightings.length;

    await sim.installation.restore(copy);
    await sweeps(sim, 1);
    await first.post("retry");
    await first.reaches({ state: "Completed" });
    expect(sim.history.sightings.slice(seen).filter(({ data }) => data?.password !== v2)).toEqual([]);
  }));

test("nor does one whose clock was ahead, over a placement that was made again after the clock was put right", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary" });
    const first = await rollOut();
    stepAllClocks(sim, 5 * HOUR);
    sim.rotate("db");
    await first.reaches({ revision: 2, state: "Completed" });
    const copy = sim.store.copy();
    stepAllClocks(sim, -5 * HOUR);
    await sim.client.delete(first.id);
    await inTheEnd(sim, async () => expect(await sim.client.get(first.id)).toBeUndefined());
    await rollOut({ secret: { vault: VAULT, data: { password: "db", copy: "db" } } });

    await sim.installation.restore(copy);
    await first.reaches({ members: [{ error: { code: "StoreBehindCluster" } }] });
    expect(members.canary.value("copy")).toBeDefined();
  }));

test("an object that a placement drops and then has again gets a later claim, although the clock has stepped back", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary" });
    const placement = await rollOut();
    const claim = () => Number(/"claimedAtMs":(\d+)/.exec(objectIn(members.canary.site).mark()!)![1]);
    const before = claim();
    stepAllClocks(sim, -5 * HOUR);
    // The dropped target has a pass with nothing to deliver, while it waits for its replacement.
    const reconnect = members.canary.cutOff();
    await placement.put({ targetName: "elsewhere" });
    await sim.sleep(MINUTE);
    reconnect();
    await inTheEnd(sim, () => expect(members.canary.value()).toBeUndefined());
    await placement.put({});
    await inTheEnd(sim, () => expect(members.canary.value()).toBeDefined());
    // Otherwise a restored store, in which the first target is still alive, would take it for a replay and write over it.
    expect(claim()).toBeGreaterThan(before);
  }));
