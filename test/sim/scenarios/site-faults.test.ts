import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../kernel/scheduler.ts";
import { SITE_TROUBLES } from "../site-troubles.ts";
import { VAULT } from "../world/outside.ts";
import { BAD, jobspecOf } from "../world/sites.ts";
import { secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { callsOn, eventsOf, inTheEnd, simulate, WITHOUT_SWEEPS } from "./support.ts";

const THREE = { a: "canary", b: "canary", prod: "prod" };
const DONE = { state: "Completed" };

test("a deleted namespace defers one target, and everything else keeps the rotation", () =>
  simulate(async (sim) => {
    const { members, values, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    const { model } = members.canary.site;
    for (const { site } of Object.values(members)) for (const name of ["jobs", "old"]) site.model.addNamespace(name);
    const placement = await rollOut({ ...WITH_RESTART, namespaces: ["shop", "jobs", "old"] });
    model.delete("Namespace", "", "jobs");
    await sim.sleep(10 * SECOND);
    const v2 = sim.rotate("db").value;

    const deferred = {
      state: "Deferred",
      revision: 2,
      holds: 2,
      needsPerson: true,
      error: { code: "NamespaceNotFound" },
    };
    await placement.reaches({ revision: 2, ...DONE, members: [deferred, { ...DONE, holds: 2 }] });
    expect(values()).toEqual({ canary: v2, prod: v2 });

    // Nor does it keep the secret in a namespace that the spec drops.
    await placement.put({ namespaces: ["shop", "jobs"] });
    await inTheEnd(sim, () => expect(model.secretData("old", "db")).toBeUndefined());

    model.addNamespace("jobs");
    await placement.reaches({ ...DONE, members: [{ ...DONE, holds: 3 }, DONE] });
    expect([model.secretData("jobs", "db"), eventsOf(sim, "Rollout.Failed")]).toEqual([{ password: v2 }, []]);
  }));

test("passes that overlap at a slow cluster which has failed before do not keep starting each other over", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary" });
    const placement = await rollOut();
    const { site } = members.canary;
    const mend = SITE_TROUBLES.missingRight.begin(site);
    sim.rotate("db");
    await placement.reaches({ revision: 2, members: [{ state: "Deferred" }] });
    mend();

    // A pass waits only two seconds for the one before it.
    site.link.inject({ kind: "slow", delayMs: 5 * SECOND });
    const calls = callsOn(site.link);
    sim.rotate("db");
    await sim.sleep(SECOND);
    const { value } = sim.rotate("db");
    await sim.sleep(MINUTE);
    expect(await placement.status()).toMatchObject({ revision: 4, ...DONE, members: [{ ...DONE, holds: 4 }] });
    expect(members.canary.value()).toBe(value);
    expect(calls.length).toBeLessThan(10);
  }, WITHOUT_SWEEPS));

test.each([
  { instances: 1, puts: 2 },
  { instances: 2, puts: 2 },
  { instances: 3, puts: 6 },
])(
  "$puts passes on $instances instances, whose writes Nomad is slow to refuse, come to an end",
  ({ instances, puts }) =>
    simulate(
      async (sim) => {
        const site = await sim.register("east", "nomad", ["shop"]);
        const id = `${site.clusterId}/jobs/api`;
        SITE_TROUBLES.missingRight.begin(site);
        site.link.inject({ kind: "slow", delayMs: 5 * SECOND, only: ({ isWrite }) => isWrite });
        const calls = callsOn(site.link);
        for (let release = 0; release < puts; release++) {
          const jobspec = { ...jobspecOf("api", `v${release}`), Namespace: "shop" };
          await sim.client.put(id, { properties: { jobspec } });
          await sim.sleep(3 * SECOND);
        }
        await sim.sleep(MINUTE);
        expect((await sim.client.get(id)).properties.provisioningState).toBe("Failed");
        const writes = () => calls.filter(({ isWrite }) => isWrite).length;
        await sim.sleep(2 * MINUTE);
        const sent = writes();
        await sim.sleep(2 * MINUTE);
        expect(writes()).toBe(sent);
      },
      { ...WITHOUT_SWEEPS, instances },
    ),
);

test.each(Object.entries(SITE_TROUBLES))("%s at one canary takes nothing back, and it catches up", (_, trouble) =>
  simulate(
    async (sim) => {
      const { members, values, rollOut } = await secretFleet(sim, THREE);
      const placement = await rollOut();
      const mend = trouble.begin(members.a.site);
      const v2 = sim.rotate("db").value;
      await placement.reaches({ revision: 2, ...DONE });
      await sim.sleep(3 * MINUTE);
      const { state, error, needsPerson = false } = await placement.member("a");
      expect([state, error.code, needsPerson]).toEqual(["Deferred", trouble.code, trouble.needsPerson]);
      expect(values()).toMatchObject({ b: v2, prod: v2 });
      mend();
      await placement.reaches({ members: [DONE, DONE, DONE] });
      expect([members.a.value(), eventsOf(sim, "Rollout.Failed")]).toEqual([v2, []]);
    },
    { operationTimeoutMs: MINUTE },
  ),
);

test.each(["Rollback", "Halt"])("a lone canary that needs a person halts with nothing rolled back (%s)", (onFailure) =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    const placement = await rollOut({ onFailure });
    const mend = SITE_TROUBLES.revokedCredential.begin(members.canary.site);
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, state: "Failed", error: { code: "ClusterAuthenticationFailed" } });
    expect([(await placement.status()).rolledBackTo, values()]).toEqual([undefined, { canary: v1, prod: v1 }]);

    mend();
    await inTheEnd(sim, async () => expect(await placement.member("canary")).toMatchObject(DONE));
    if (onFailure === "Halt") {
      await sim.sleep(11 * MINUTE);
      expect([(await placement.status()).state, values()]).toEqual(["Failed", { canary: v2, prod: v1 }]);
      await placement.post("start");
    }
    await placement.reaches(DONE);
    expect([values(), eventsOf(sim, "Rollout.Failed").length]).toEqual([{ canary: v2, prod: v2 }, 1]);
  }),
);

test("a rollout that lacks evidence can be stopped, and its stage skipped", () =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    const placement = await rollOut();
    SITE_TROUBLES.revokedCredential.begin(members.canary.site);
    const v2 = sim.rotate("db").value;
    await placement.reaches({ state: "Failed" });
    await placement.post("skip", { targets: [{ type: "Stage", name: "canary" }] });
    await placement.reaches(DONE);
    expect(values()).toEqual({ canary: v1, prod: v2 });
    // A script that goes on to call `start` does not fail because the rollout was quicker.
    await placement.post("start");

    sim.rotate("db");
    await placement.reaches({ revision: 3, state: "Failed" });
    await placement.post("stop");
    await placement.reaches({ state: "Stopped" });
  }));

test("onUnreachable Fail makes any fault of a site the member's failure", () =>
  simulate(async (sim) => {
    const { v1, members, rollOut } = await secretFleet(sim, THREE);
    const placement = await rollOut({ onUnreachable: "Fail" });
    SITE_TROUBLES.admissionPolicy.begin(members.a.site);
    sim.rotate("db");
    await placement.reaches({ rolledBackTo: 1, error: { code: "ClusterPolicyDenied" } });
    await inTheEnd(sim, () => expect(members.b.value()).toBe(v1));
  }));

test.each([
  ["halted", "prod", { state: "Failed", error: { code: "ClusterAuthenticationFailed" } }],
  ["completed", "canary", DONE],
])("a rollout whose failed member mends while another still runs is %s, and never stopped", (_, group, ending) =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { ...THREE, prod: group });
    const patient = { onFailure: "Halt", onUnreachable: "Fail", healthTimeoutSeconds: 3600 };
    const placement = await rollOut({ ...WITH_RESTART, ...patient });
    const aIs = (state: string) =>
      inTheEnd(sim, async () => expect(await placement.member("a")).toMatchObject({ state }));
    members.b.stall();
    const mend = SITE_TROUBLES.revokedCredential.begin(members.a.site);
    sim.rotate("db");
    await aIs("Failed");
    mend();
    await aIs("Completed");
    expect(await placement.member("b")).toMatchObject({ state: "Running" });
    members.b.report(true);
    await sim.sleep(20 * SECOND);
    expect(await placement.status()).toMatchObject({ revision: 2, ...ending });
  }),
);

test("a vault that goes down between two stages is waited for, however long", () =>
  simulate(async (sim) => {
    const { values, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    const placement = await rollOut({ approvalBefore: ["prod"], onUnreachable: "Fail" });
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    const mend = sim.links.vault.inject({ kind: "down" });
    await sim.sleep(2 * MINUTE);
    await placement.approve(2);
    await sim.sleep(HOUR / 3);
    expect(await placement.member("prod")).toMatchObject({
      state: "Running",
      waitingFor: expect.stringContaining(VAULT),
    });
    mend();
    await placement.reaches({ revision: 2, ...DONE });
    expect([values(), eventsOf(sim, "Rollout.Failed")]).toEqual([{ canary: v2, prod: v2 }, []]);
  }));

test("an outage in the middle of a restart does not use up the health timeout", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary" });
    const { canary } = members;
    const placement = await rollOut({ ...WITH_RESTART, healthTimeoutSeconds: 60 });
    canary.stall();
    sim.rotate("db");
    await canary.restarted(1);
    const mend = canary.cutOff();
    await sim.sleep(3 * MINUTE);
    mend();
    await placement.reaches({ members: [{ state: "Running" }] });
    canary.report(true);
    await placement.reaches({ revision: 2, ...DONE });
  }));

test("a workload that was down already is not the revision's fault, but one that an unfinished revision broke is", () =>
  simulate(async (sim) => {
    const { members, values, rollOut } = await secretFleet(sim, THREE);
    const placement = await rollOut({ ...WITH_RESTART, healthTimeoutSeconds: 60 });
    members.a.stall();
    members.a.report(false);
    const v2 = sim.rotate("db").value;
    const down = { state: "Deferred", needsPerson: true, error: { code: "AlreadyUnhealthy" } };
    await placement.reaches({
      revision: 2,
      ...DONE,
      members: [down, DONE, DONE],
      warnings: [{ code: "AlreadyUnhealthy" }],
    });
    expect(values()).toEqual({ a: v2, b: v2, prod: v2 });

    sim.rotate("db", { isBad: true });
    await members.b.restarted(2);
    expect(sim.rotate("db", { isBad: true }).value).toContain(BAD);
    await placement.reaches({ revision: 4, rolledBackTo: 2, error: { message: expect.stringContaining("'b'") } });
  }));

test("a Flux configuration that was failing already defers its member, and one that the new tag breaks fails it", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, THREE);
    const flux = (tag: string) => ({
      flux: { gitRepository: { url: "https://git.sim/shop", repositoryRef: { tag } }, kustomizations: { apps: {} } },
    });
    const placement = await rollOut({ secret: undefined, healthTimeoutSeconds: 60, ...flux("v1") });
    const { model } = members.a.site;
    model.options.acceptsRef = () => false;
    model.edit("Kustomization", "shop", "db-apps", { spec: { commonMetadata: { labels: { touched: "yes" } } } });
    await sim.sleep(20 * SECOND);

    await placement.put(flux("v2"));
    await placement.reaches({ revision: 2, ...DONE, members: [{ error: { code: "AlreadyUnhealthy" } }, DONE, DONE] });
    await placement.put(flux(`v3.${BAD}`));
    await placement.reaches({ revision: 3, rolledBackTo: 2 });
  }));
