import { describe, expect, test } from "vitest";
import { startWorld, useWorld } from "../support/use-world.ts";
import { changes, unique } from "../support/world.ts";
import { addSecretFleet, RINGS } from "./support.ts";

const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1", FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "2" } });
const GATED = { approvalBefore: ["prod"] };

describe("gates", () => {
  test("while a gate waits, production keeps the old value, also in a Secret that a sweep rebuilds", async () => {
    const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" });
    const placement = fleet.place({ ...fleet.staged, ...GATED });
    await placement.put();
    await placement.approve(1);
    await placement.reaches({
      revision: 1,
      state: "Completed",
      approvals: [{ stage: "prod", revision: 1, by: "token", at: expect.any(String) }],
    });

    await fleet.rotate("v2");
    await placement.reaches({
      revision: 2,
      state: "AwaitingApproval",
      approvals: [],
      stages: [{ state: "Completed" }, { state: "AwaitingApproval" }],
    });
    await fleet.members.prod.removeSecret();
    await expect.poll(fleet.members.prod.value).toBeDefined();
    expect(await fleet.values()).toEqual({ canary: "v2", prod: "v1" });
    expect((await placement.act("approve", { stage: "prod", revision: 1 })).body.error.code).toBe("RevisionMismatch");
    expect((await placement.act("approve", { stage: "canary", revision: 2 })).status).toBe(409);

    expect((await placement.act("rollback")).status).toBe(200);
    await placement.reaches({
      state: "RolledBack",
      revision: 2,
      rolledBackTo: 1,
      members: [
        { revision: 1, state: "RolledBack" },
        { revision: 1, state: "NotStarted" },
      ],
    });
    expect(await fleet.values()).toEqual({ canary: "v1", prod: "v1" });
    expect((await placement.act("rollback")).body.error.message).toContain("already been rolled back");
    expect(await placement.events()).toEqual([
      ...["Started", "StageCompleted", "AwaitingApproval", "StageCompleted", "Completed"],
      ...["Started", "StageCompleted", "AwaitingApproval", "RolledBack"],
    ]);
  });

  test("a newer revision begins at the first stage, and needs an approval of its own", async () => {
    const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod", stray: "elsewhere" });
    const placement = fleet.place({ ...fleet.staged, ...GATED });
    await placement.put();
    await placement.reaches({
      awaitingApproval: "prod",
      stages: [{ name: "canary" }, { name: "prod" }, { name: "(others)" }],
    });
    await fleet.rotate("v2");
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    expect(await fleet.values()).toEqual({ canary: "v2", prod: undefined, stray: undefined });
    await placement.approve(2);
    await placement.reaches({ state: "Completed" });
    expect(await fleet.values()).toEqual({ canary: "v2", prod: "v2", stray: "v2" });
    expect(await placement.revisions()).toMatchObject([
      { revision: 2, cause: "Rotation", state: "Completed", approvals: [{ by: "token" }] },
      { revision: 1, cause: "Spec", state: "Superseded", objects: [{ version: fleet.object.version }] },
    ]);
    expect((await placement.act("rollback", { revision: 1 })).body.error.message).toContain(
      "never reached the whole fleet",
    );
  });

  test("an edit of the strategy waits for the next revision, which is refused if its gate has gone", async () => {
    const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" });
    const placement = fleet.place({ updateStrategyId: `${fleet.updateStrategyId}/`, ...GATED });
    await placement.put();
    await fleet.setStages([{ name: "all", groups: [{ name: "canary" }, { name: "prod" }] }]);
    await placement.approve(1);
    await placement.reaches({ state: "Completed", stages: [{ name: "canary" }, { name: "prod" }] });
    await fleet.rotate("v2");
    await placement.reaches({ revision: 1, error: { code: "ApprovalStageMissing" } });
    await fleet.setStages([{ name: "first", groups: [{ name: "canary" }] }, RINGS[1]]);
    await placement.reaches({ revision: 2, awaitingApproval: "prod", stages: [{ name: "first" }, { name: "prod" }] });
    expect(await fleet.values()).toEqual({ canary: "v2", prod: "v1" });
  });
});

test("a selector that lets go of production waits at the gate, and a rollback brings the canary back", async () => {
  const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" });
  const placement = fleet.place({ ...fleet.staged, ...GATED });
  await placement.put();
  await placement.approve(1);
  await placement.reaches({ state: "Completed" });
  await placement.put({ selector: { tier: "egde" } });
  await placement.reaches({ revision: 2, awaitingApproval: "prod" });
  await expect.poll(fleet.values).toEqual({ canary: undefined, prod: "v1" });
  await placement.act("rollback");
  await expect.poll(fleet.values).toEqual({ canary: "v1", prod: "v1" });
  await placement.put({ selector: { site: "canary" } });
  await placement.approve(3);
  await expect.poll(fleet.values).toEqual({ canary: "v1", prod: undefined });
  await placement.reaches({ state: "Completed", members: [{ name: "canary" }] });
});

test("a rollback takes nothing to a stage that was skipped", async () => {
  const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" });
  const placement = fleet.place({ ...fleet.staged, ...GATED });
  await placement.put();
  await placement.approve(1);
  await placement.reaches({ state: "Completed" });
  await fleet.rotate("v2");
  await placement.reaches({ revision: 2, awaitingApproval: "prod" });
  await placement.act("skip", { targets: [{ type: "Stage", name: "prod" }] });
  await placement.reaches({ state: "Completed" });
  await fleet.rotate("v3");
  await placement.reaches({ revision: 3, awaitingApproval: "prod" });
  await placement.act("rollback");
  await placement.reaches({ state: "RolledBack" });
  await changes(2, async () => world.vault.reads.length);
  await placement.reaches({ members: [{ revision: 2 }, { revision: 1 }] });
  expect(await fleet.values()).toEqual({ canary: "v2", prod: "v1" });
});

describe("health", () => {
  async function completed(more: object = {}, stages?: object[]) {
    const fleet = await addSecretFleet(world, { canary: "canary", prod: "prod" }, stages);
    const placement = fleet.place({ ...fleet.staged, ...fleet.withRestart, ...more });
    await placement.put();
    await placement.reaches({ state: "Completed" });
    return { fleet, placement, ...fleet.members };
  }

  test("a member is done only when its workload has rolled out, and an old pod that is available does not count", async () => {
    const { fleet, placement, canary, prod } = await completed();
    await fleet.rotate("v2");
    await canary.rolled(1, false);
    await expect
      .poll(() => placement.member("canary"))
      .toMatchObject({ state: "Running", waitingFor: expect.stringContaining("old") });
    expect(await prod.value()).toBe("v1");
    await canary.report(true);
    await prod.rolled(1, true);
    await placement.reaches({ revision: 2, state: "Completed" });
  });

  test("a bad value is rolled back with a restart, is not tried again, and rotations keep the restored spec", async () => {
    const { fleet, placement, canary, prod } = await completed();
    const { secret } = fleet.withRestart;
    world.vault.setSecret(unique("other"), "x");
    await placement.put({
      healthTimeoutSeconds: 1,
      secret: { ...secret, data: { password: world.vault.setSecret(unique("bad"), "bad").name } },
    });
    await canary.rolled(2, true);
    await placement.reaches({
      state: "RolledBack",
      rolledBackTo: 1,
      error: { code: "HealthTimedOut", message: expect.stringContaining("'canary'") },
    });
    await changes(2, async () => world.vault.reads.length);
    expect(await placement.status()).toMatchObject({ revision: 2, state: "RolledBack" });
    expect([await fleet.values(), await prod.workload.rolls()]).toEqual([{ canary: "v1", prod: "v1" }, 0]);
    expect((await placement.events()).slice(-3)).toEqual(["Started", "Failed", "RolledBack"]);

    await fleet.rotate("v3");
    await canary.rolled(3, true);
    await prod.rolled(1, true);
    await placement.reaches({ revision: 3, state: "Completed" });
    expect(await fleet.values()).toEqual({ canary: "v3", prod: "v3" });
  });

  test("faults that come and go neither defer an unhealthy member nor put its deadline off", async () => {
    const { fleet, placement, canary } = await completed({ healthTimeoutSeconds: 5, onFailure: "Halt" });
    await fleet.rotate("bad");
    await canary.rolled(1, false);
    const states = new Set<string>();
    await expect
      .poll(
        async () => {
          canary.proxy.dropNextReply({ path: "/deployments/" });
          states.add((await placement.member("canary")).state);
          return (await placement.status()).error?.code;
        },
        { interval: 1500 },
      )
      .toBe("HealthTimedOut");
    expect(states).not.toContain("Deferred");
  });

  test("health is checked again at the end of the wait", async () => {
    const { fleet, placement, canary, prod } = await completed({ onFailure: "Halt" });
    await fleet.setStages([{ ...RINGS[0], afterStageWaitInSeconds: 4 }, RINGS[1]]);
    await fleet.rotate("v2");
    await canary.rolled(1, true);
    await expect.poll(async () => (await placement.status()).stages[0].waitUntil).toBeDefined();
    await canary.report(false);
    await placement.reaches({ state: "Failed", error: { code: "WorkloadUnhealthy" } });
    expect(await fleet.values()).toEqual({ canary: "v2", prod: "v1" });

    await canary.report(true);
    expect((await placement.act("start")).status).toBe(200);
    await prod.rolled(1, true);
    await placement.reaches({ state: "Completed" });
    expect(await canary.workload.rolls()).toBe(1);
  });

  test("a rollback that fails says so, stays pinned back, and ends by itself once the workload mends", async () => {
    const { fleet, placement, canary } = await completed({ healthTimeoutSeconds: 1 });
    await fleet.rotate("bad");
    await placement.reaches({
      state: "Failed",
      rolledBackTo: 1,
      message: expect.stringContaining("rollback has failed"),
    });
    expect(await fleet.values()).toEqual({ canary: "v1", prod: "v1" });
    await canary.rolled(2, true);
    await placement.reaches({ state: "RolledBack" });
  });
});

describe("steering", () => {
  test("stop lets running members end, start goes on, and a skipped member keeps its revision", async () => {
    const fleet = await addSecretFleet(world, { canary: "canary", one: "prod", two: "prod" });
    const placement = fleet.place({ ...fleet.staged, ...fleet.withRestart });
    await placement.put();
    await placement.reaches({ state: "Completed" });
    expect((await placement.act("stop")).status).toBe(409);
    await fleet.rotate("v2");
    await expect.poll(fleet.members.canary.value).toBe("v2");
    expect((await placement.act("stop")).body.properties.status.state).toBe("Stopping");
    await fleet.members.canary.rolled(1, true);
    await placement.reaches({ state: "Stopped" });
    expect((await placement.act("skip", { targets: [{ type: "Member", name: "nobody" }] })).status).toBe(400);
    await placement.act("skip", { targets: [{ type: "Member", name: "two" }] });
    await placement.act("start");
    await fleet.members.one.rolled(1, true);
    await placement.reaches({ state: "Completed", members: [{}, { revision: 2 }, { revision: 1, state: "Skipped" }] });
    expect(await fleet.values()).toEqual({ canary: "v2", one: "v2", two: "v1" });
  });

  test("pushNow reads the vault afresh, passes every gate, never rolls back, and bars what came before", async () => {
    const own = await startWorld();
    const fleet = await addSecretFleet(own, { canary: "canary", prod: "prod" });
    const placement = fleet.place({ ...fleet.staged, ...GATED, ...fleet.withRestart, healthTimeoutSeconds: 1 });
    await placement.put();
    await placement.approve(1);
    await placement.reaches({ state: "Completed" });
    own.vault.setSecret(fleet.object.name, "after the leak");
    expect((await placement.act("pushNow")).status).toBe(200);
    await placement.reaches({ revision: 2, state: "Failed" });
    expect(await fleet.values()).toEqual({ canary: "after the leak", prod: "after the leak" });
    for (const input of [{}, { revision: 1 }])
      expect((await placement.act("rollback", input)).body.error.code).toBe("RevisionBarred");
    expect(await placement.revisions()).toMatchObject([{ cause: "PushNow", barred: false }, { barred: true }]);
  });
});

describe("members that cannot be reached", () => {
  test("one is deferred and catches up, but a stage with only deferred members does not pass", async () => {
    const fleet = await addSecretFleet(world, { a: "canary", b: "canary", prod: "prod" });
    const { a, b } = fleet.members;
    const placement = fleet.place(fleet.staged);
    await placement.put();
    await placement.reaches({ state: "Completed" });
    for (const { proxy } of [a, b]) proxy.refuse();
    await fleet.rotate("v2");
    await placement.reaches({
      state: "Running",
      members: [{ state: "Deferred" }, { state: "Deferred" }, { state: "NotStarted" }],
    });
    a.proxy.restore();
    await placement.reaches({
      state: "Completed",
      members: [{ state: "Completed" }, { state: "Deferred", error: { code: "ClusterUnreachable" } }, {}],
    });
    expect(await fleet.values()).toEqual({ a: "v2", b: "v1", prod: "v2" });
    b.proxy.restore();
    await expect.poll(() => placement.member("b")).toMatchObject({ state: "Completed" });
    expect(await b.value()).toBe("v2");
  });

  test("with onUnreachable Fail it fails the rollout, and a failed first revision halts", async () => {
    const fleet = await addSecretFleet(world, { a: "canary", b: "canary", prod: "prod" });
    fleet.members.b.proxy.refuse();
    const placement = fleet.place({ ...fleet.staged, onUnreachable: "Fail" });
    await placement.put();
    await placement.reaches({ state: "Failed", error: { code: "ClusterUnreachable" } });
    expect(await fleet.values()).toEqual({ a: "v1", b: undefined, prod: undefined });
  });
});

test("a gate and a rollback work on the Azure backend, with two instances of which one is killed", async () => {
  const own = await startWorld({ backend: "azure" });
  const [first] = own.instances;
  await own.start();
  const fleet = await addSecretFleet(own, { canary: "canary", prod: "prod" });
  const placement = fleet.place({ ...fleet.staged, ...GATED, ...fleet.withRestart });
  await placement.put();
  await placement.approve(1);
  await placement.reaches({ state: "Completed" });
  await fleet.rotate("v2");
  await fleet.members.canary.rolled(1, true);
  await placement.approve(2);
  await expect.poll(fleet.members.prod.workload.rolls).toBe(1);
  await first.stop("SIGKILL");
  await placement.act("rollback");
  for (const member of Object.values(fleet.members)) await member.rolled(2, true);
  await placement.reaches({ state: "RolledBack" });
  expect(await fleet.values()).toEqual({ canary: "v1", prod: "v1" });
});
