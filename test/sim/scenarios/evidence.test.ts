import { expect, test } from "vitest";
import { STRATEGY_ID } from "../operators/fleet.ts";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { VAULT } from "../world/outside.ts";
import { secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { eventsOf, simulate, sweeps } from "./support.ts";

const RINGS = { canary: "canary", prod: "prod" };
const SHORT = { ...WITH_RESTART, healthTimeoutSeconds: 30 };
const restarting = (name: string) => ({ secret: { ...WITH_RESTART.secret, restart: [{ kind: "Deployment", name }] } });
const warning = (code: string, text: string) => ({ code, message: expect.stringContaining(text) });

test.each(["start", "a restart by hand"])("a restart that another tool undoes is no evidence, until %s", (remedy) =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, RINGS);
    const { site } = members.canary;
    const placement = await rollOut(SHORT);
    const leaveStamps = site.stripStamps();
    const v2 = sim.rotate("db").value;
    await placement.reaches({ state: "Running", warnings: [warning("RestartUndone", "'shop/api'")] });
    await placement.reaches({ state: "Failed", error: { code: "RestartUndone" } });
    leaveStamps();
    await sweeps(sim, 2);
    expect([values(), site.startedWith("shop", "api")]).toEqual([{ canary: v2, prod: v1 }, { password: v1 }]);

    const annotations = { "kubectl.kubernetes.io/restartedAt": "now" };
    if (remedy === "start") await placement.post("start");
    else site.model.edit("Deployment", "shop", "api", { spec: { template: { metadata: { annotations } } } });
    await placement.reaches({ revision: 2, state: "Completed", warnings: [] });
    expect([values(), site.startedWith("shop", "api")]).toEqual([{ canary: v2, prod: v2 }, { password: v2 }]);
  }),
);

test("a workload that is deleted and made again during its restart has rolled, although it has no stamp", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    const { site } = members.canary;
    const placement = await rollOut(SHORT);
    const leaveStamps = site.stripStamps();
    sim.rotate("db");
    await placement.reaches({ warnings: [warning("RestartUndone", "'shop/api'")] });
    leaveStamps();
    site.model.delete("Deployment", "shop", "api");
    site.addWorkload("shop", "api", "db");
    await placement.reaches({ revision: 2, state: "Completed", warnings: [] });
  }));

test("a stamp that is removed after its workload has rolled holds up no later revision", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(SHORT);
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Completed" });
    const annotations = { "fleetsync/restarted": null };
    members.canary.site.model.edit("Deployment", "shop", "api", { spec: { template: { metadata: { annotations } } } });
    await placement.put({ secret: { ...WITH_RESTART.secret, secretLabels: { team: "shop" } } });
    await placement.reaches({ revision: 3, state: "Completed", warnings: [] });
  }));

test("a paused workload holds its stage up without blame, and has its whole time once it is resumed", () =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, RINGS);
    const pause = (paused: boolean) =>
      members.canary.site.model.edit("Deployment", "shop", "api", { spec: { paused } });
    const placement = await rollOut(SHORT);
    pause(true);
    const v2 = sim.rotate("db").value;
    await placement.reaches({ state: "Failed", warnings: [warning("RestartHeld", "paused")] });
    expect(values()).toEqual({ canary: v2, prod: v1 });

    members.canary.stall();
    pause(false);
    await sim.sleep(SECOND);
    // A change of the registration gives its targets a pass, as the next sweep would.
    await sim.client.patch(members.canary.site.clusterId, {
      properties: { allowedVaults: [{ name: VAULT }, { name: "other" }] },
    });
    await sim.sleep(10 * SECOND);
    expect(await placement.status()).toMatchObject({ state: "Running", members: [{ state: "Running" }, {}] });
    members.canary.report(true);
    await placement.reaches({ revision: 2, state: "Completed", warnings: [] });
  }));

test("a held restart does not stop a stage in which another workload has rolled", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { a: "canary", b: "canary", prod: "prod" });
    const placement = await rollOut(SHORT);
    members.a.site.model.edit("Deployment", "shop", "api", { spec: { paused: true } });
    sim.rotate("db");
    const states = ["Deferred", "Completed", "Completed"].map((state) => ({ state, holds: 2 }));
    await placement.reaches({ revision: 2, state: "Completed", members: states, warnings: [{ code: "RestartHeld" }] });
  }));

test.each([
  ["has no such workload", (model: any) => model.delete("Deployment", "shop", "api")],
  ["has scaled it to zero", (model: any) => model.edit("Deployment", "shop", "api", { spec: { replicas: 0 } })],
])("a canary that %s is no evidence while the one that runs it is cut off", (_, change) =>
  simulate(async (sim) => {
    const { v1, members, rollOut } = await secretFleet(sim, { a: "canary", b: "canary", prod: "prod" });
    const placement = await rollOut(SHORT);
    change(members.b.site.model);
    const mend = members.a.cutOff();
    sim.rotate("db");
    await sim.sleep(2 * MINUTE);
    expect([(await placement.status()).state, members.prod.value()]).toEqual(["Running", v1]);
    mend();
    await placement.reaches({ revision: 2, state: "Completed" });
  }),
);

test("a member that has just joined is no evidence either, since its first delivery restarts nothing", () =>
  simulate(async (sim) => {
    const { v1, members, putMember, rollOut } = await secretFleet(sim, { a: "canary", b: "canary", prod: "prod" });
    for (const name of ["a", "prod"]) await putMember(name, { labels: { placed: "yes" } });
    const placement = await rollOut({ ...SHORT, selector: { placed: "yes" } });
    members.a.cutOff();
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2 });
    await putMember("b", { labels: { placed: "yes" } });
    await sim.sleep(2 * MINUTE);
    expect([members.b.value(), members.prod.value()]).toEqual([v2, v1]);
  }));

test("a name that matches nothing passes with a warning, from the first revision on", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(restarting("apii"));
    const warnings = ["canary", "prod"].map((stage) =>
      warning("WorkloadNotFound", `(Deployment/apii) runs in the stage '${stage}'`),
    );
    expect(await placement.status()).toMatchObject({ warnings });
    const password = sim.rotate("db").value;
    await placement.reaches({ revision: 2, state: "Completed", warnings });

    const restart = ["api", "wroker"].map((name) => ({ kind: "Deployment", name }));
    await placement.put({ secret: { ...WITH_RESTART.secret, restart } });
    await placement.reaches({
      revision: 3,
      state: "Completed",
      warnings: [warning("WorkloadNotFound", "Deployment/wroker")],
    });
    // The workload whose name was mended gets the restart that it missed.
    expect(members.prod.site.startedWith("shop", "api")).toEqual({ password });
  }));

test.each(["the name is mended", "the workload comes"])("requireWorkloads halts until %s", (remedy) =>
  simulate(async (sim) => {
    const { v1, members, values, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ ...WITH_RESTART, requireWorkloads: true });
    await placement.put(restarting("apii"));
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 3, state: "Failed", error: { code: "WorkloadNotFound" } });
    expect(values()).toEqual({ canary: v2, prod: v1 });

    const name = remedy === "the name is mended" ? "api" : "apii";
    if (name === "api") await placement.put(restarting(name));
    else for (const { site } of Object.values(members)) site.addWorkload("shop", name, "db");
    await placement.reaches({ state: "Completed", warnings: [] });
    expect(members.canary.site.startedWith("shop", name)).toEqual({ password: v2 });
  }),
);

test("the end of a wait also checks the healthy namespaces of a member that is deferred", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    for (const { site } of Object.values(members)) site.model.addNamespace("jobs");
    const placement = await rollOut({ ...SHORT, namespaces: ["shop", "jobs"] });
    const stages = [
      { name: "canary", groups: [{ name: "canary" }], afterStageWaitInSeconds: 120 },
      { name: "prod", groups: [{ name: "prod" }] },
    ];
    await sim.create(STRATEGY_ID, { properties: { strategy: { stages } } });
    members.canary.site.model.delete("Namespace", "", "jobs");
    await sim.sleep(10 * SECOND);
    const v2 = sim.rotate("db").value;
    await placement.reaches({ revision: 2, state: "Completed" });
    expect(eventsOf(sim, "Rollout.Failed")).toEqual([]);

    sim.rotate("db");
    await placement.reaches({ revision: 3, stages: [{ waitUntil: expect.any(String) }, {}] });
    members.canary.report(false);
    await placement.reaches({ rolledBackTo: 2, error: { code: "WorkloadUnhealthy" } });
    expect(members.prod.value()).toBe(v2);
  }));
