// Each cause is one attention item, whose remedy is the next step as things stand.
import { expect, test } from "vitest";
import { HOUR, MINUTE } from "../kernel/scheduler.ts";
import { FLEET_ID, STRATEGY_ID } from "../operators/fleet.ts";
import { SITE_TROUBLES } from "../site-troubles.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import { accepted, type Simulation } from "../world/simulation.ts";
import { BAD } from "../world/sites.ts";
import { payloadOf, resourceOf, siteFor, THINGS } from "./releases.ts";
import { GATED, secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { fleetOf, inTheEnd, simulate, sweeps, WITHOUT_SWEEPS } from "./support.ts";
import { aMoment, reaches, syncOf } from "./synced-secret.ts";

const RINGS = { canary: "canary", prod: "prod" };
const has = (text: string) => expect.stringContaining(text);
const attention = (sim: Simulation) => sim.client.inventory({ kind: ["attention"] });
const shows = (sim: Simulation, items: object[]) =>
  inTheEnd(sim, async () => expect(await attention(sim)).toMatchObject(items));

/** A sync of the secret that the placement delivers, to a cluster outside the fleet. */
async function syncBeside(sim: Simulation) {
  const sync = await syncOf(sim, await sim.register("lone", "kubernetes", ["shop"]));
  await sync.put();
  await reaches(sim, sync, "Synced");
  return sync;
}

test("a rollback is one error that offers retry, unless the vault would refuse that", () =>
  simulate(async (sim) => {
    const placement = await (await secretFleet(sim, RINGS)).rollOut({ ...WITH_RESTART, healthTimeoutSeconds: 30 });
    expect(await attention(sim)).toEqual([]);
    sim.rotate("db", { isBad: true });
    await placement.reaches({ state: "RolledBack" });
    const rolledBack = { severity: "error", category: "rollout", code: "RolledBack", resourceIds: [placement.id] };
    expect(await attention(sim)).toMatchObject([
      { ...rolledBack, count: 2, message: has("HealthTimedOut"), remedy: has("fleetsync rollout retry db") },
    ]);

    sim.vault.set("db", "disabled").enabled = false;
    await shows(sim, [{ ...rolledBack, remedy: has("First mend VaultObjectDisabled") }, { category: "rotation" }]);
    sim.rotate("db");
    await placement.reaches({ revision: 3, state: "Completed" });
    expect(await attention(sim)).toEqual([]);
  }));

test.each([
  ["VaultObjectDisabled", () => ({ enabled: false })],
  ["VaultObjectExpired", (nowMs: number) => ({ expiresOn: new Date(nowMs - HOUR) })],
])("a newest version that is refused with %s is one error, for a placement and a sync", (code, attributes) =>
  simulate(async (sim) => {
    const placement = await (await secretFleet(sim, RINGS)).rollOut();
    const sync = await syncBeside(sim);
    Object.assign(sim.vault.set("db", "unusable"), attributes(sim.nowMs));
    await sweeps(sim, 1);
    expect(await attention(sim)).toMatchObject([
      { severity: "error", category: "rotation", code, resourceIds: [sync.id, placement.id] },
    ]);
    sim.rotate("db");
    await shows(sim, []);
  }),
);

test("a delivered version warns before it expires, is an error after, and asks for no version that exists", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    sim.rotate("db").expiresOn = new Date(sim.nowMs + 10 * MINUTE);
    const placement = await rollOut(GATED);
    const expiry = { category: "expiry", count: 2, remedy: "Add a new version to the vault." };
    expect(await attention(sim)).toMatchObject([{ ...expiry, severity: "warning", code: "NearExpiry" }]);
    await sim.sleep(10 * MINUTE);
    expect(await attention(sim)).toMatchObject([{ ...expiry, severity: "error", code: "DeliveredVersionExpired" }]);

    sim.rotate("db");
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    const approve = has("fleetsync rollout approve db --stage prod --revision 2");
    expect(await attention(sim)).toMatchObject([
      { severity: "error", count: 1, remedy: approve },
      { severity: "info", code: "AwaitingApproval", remedy: approve },
    ]);
    await placement.approve(2);
    await shows(sim, []);
  }));

test("a dead canary is one error for its new targets, the rollout and the stage that waits behind it", () =>
  simulate(async (sim) => {
    const { members, place } = await secretFleet(sim, RINGS);
    const reconnect = members.canary.cutOff();
    const placement = await place();
    await aMoment(sim);
    expect(await attention(sim)).toMatchObject([
      {
        ...{ severity: "error", category: "cluster", code: "ClusterUnreachable", count: 2 },
        ...{ clusterIds: [members.canary.site.clusterId], resourceIds: [placement.id] },
        message: has("It holds up the rollout of 'db'."),
        remedy: has("fleetsync rollout skip db --stage canary"),
      },
    ]);
    reconnect();
    await shows(sim, []);
  }, WITHOUT_SWEEPS));

test("clusters that answer and refuse every write are one error", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { ...RINGS, far: "prod", near: "prod" });
    const placement = await rollOut();
    for (const { site } of [members.far, members.near]) SITE_TROUBLES.missingRight.begin(site);
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Completed" });
    expect(await attention(sim)).toMatchObject([
      { severity: "error", category: "cluster", code: "ClusterAccessDenied", count: 2, message: has("2 clusters") },
    ]);
  }, WITHOUT_SWEEPS));

test("a halt is its cluster's error while that lasts, and then asks only for start", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ onFailure: "Halt" });
    const mend = SITE_TROUBLES.revokedCredential.begin(members.canary.site);
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Failed" });
    await shows(sim, [{ code: "ClusterAuthenticationFailed", remedy: has("fleetsync cluster add canary") }]);
    mend();
    const remedy = "What halted it is mended or skipped. To go on: fleetsync rollout start db";
    await shows(sim, [{ severity: "error", code: "RolloutHalted", remedy }]);
    await placement.post("start");
    await shows(sim, []);
  }));

test("a bad revision that halts is one error, beside which an outage of the vault is one warning", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ ...WITH_RESTART, healthTimeoutSeconds: 30, onFailure: "Halt" });
    sim.rotate("db", { isBad: true });
    await placement.reaches({ revision: 2, state: "Failed" });
    expect(await attention(sim)).toMatchObject([
      { severity: "error", code: "RolloutHalted", count: 2, remedy: has("fleetsync rollout undo db") },
    ]);
    sim.links.vault.inject({ kind: "down" });
    sim.rotate("db");
    await shows(sim, [{ code: "RolloutHalted" }, { severity: "warning", code: "VaultUnavailable" }]);
  }, WITHOUT_SWEEPS));

test("a store that is behind its clusters is one error, until a new revision has reached them", () =>
  simulate(async (sim) => {
    const placement = await (await secretFleet(sim, RINGS)).rollOut();
    const backup = sim.store.copy();
    await placement.post("retry");
    await placement.reaches({ revision: 2, state: "Completed" });
    await sim.installation.restore(backup);
    await shows(sim, [{ code: "StoreBehindCluster", count: 2, remedy: has("fleetsync rollout retry db") }]);
    await placement.post("retry");
    await shows(sim, []);
  }));

test("a stopped rollout and a skipped member are warnings, also when that member has nothing yet", () =>
  simulate(async (sim) => {
    const placement = await (await secretFleet(sim, RINGS)).place(GATED);
    await placement.reaches({ awaitingApproval: "prod" });
    await placement.post("stop");
    await shows(sim, [{ severity: "warning", code: "RolloutStopped", remedy: "To go on: fleetsync rollout start db" }]);
    await placement.post("skip", { targets: [{ type: "Stage", name: "prod" }] });
    await placement.post("start");
    await placement.reaches({ state: "Completed" });
    expect(await attention(sim)).toMatchObject([
      { severity: "warning", code: "MemberSkipped", message: has("'prod'"), remedy: has("fleetsync rollout retry db") },
    ]);
    await placement.post("retry");
    await placement.approve(2);
    await shows(sim, []);
  }, WITHOUT_SWEEPS));

test.each(THINGS)("a %s that stands alone is a delivery, and its cluster's outage is one error", (thing) =>
  simulate(async (sim) => {
    const site = await siteFor(sim, thing);
    const resource = resourceOf(sim, sim, site);
    await resource.put("v1");
    const runs = thing === "flux" ? { source: "https://git.sim/shop at v1", running: has("v1") } : { running: "0" };
    const deliveries = () => sim.client.inventory({ kind: ["delivery"] });
    const current = { clusterName: "east", namespace: "shop", name: "app", state: "Current", ...runs };
    await inTheEnd(sim, async () => expect(await deliveries()).toMatchObject([current]));
    expect((await sim.client.inventory()).map(({ kind }) => kind)).toEqual(["cluster"]);

    site.link.inject({ kind: "down" });
    await resource.put("v2");
    expect(await deliveries()).toMatchObject([{ state: "Stale", running: runs.running }]);
    expect(await attention(sim)).toMatchObject([{ code: "ClusterUnreachable", count: 1 }]);
  }),
);

test.each([
  ["flux", "ReconciliationFailed", undefined],
  ["job", "JobCrashed", "1"],
] as const)("a %s that does not work is an error, until a good release replaces it", (thing, code, version) =>
  simulate(async (sim) => {
    const resource = resourceOf(sim, sim, await siteFor(sim, thing));
    await resource.put("v1");
    await resource.put(`v2.${BAD}`);
    await shows(sim, [{ severity: "error", category: "target", code, count: 1 }]);
    const [{ state, running }] = await sim.client.inventory({ kind: ["delivery"] });
    expect([state, running]).toEqual(["Failed", version]);
    await resource.put("v3");
    await shows(sim, []);
  }),
);

test("a placed job whose member is deferred counts under its cluster's error, and Kubernetes members lack nothing", () =>
  simulate(async (sim) => {
    await fleetOf(sim, { kubernetes: "prod" });
    const sites = [];
    for (const name of ["near", "far"]) {
      const site = await sim.register(name, "nomad", ["shop"]);
      await sim.create(`${FLEET_ID}/members/${name}`, { properties: { clusterResourceId: site.clusterId } });
      sites.push(site);
    }
    sites[1].link.inject({ kind: "down" });
    const properties = { fleetId: FLEET_ID, nomadJob: payloadOf("job", "v1") };
    await sim.create(`${GROUP}/providers/FleetSync.Rollouts/placements/app`, { location: "sim", properties });
    await inTheEnd(sim, async () =>
      expect(await sim.client.inventory({ kind: ["rollout"] })).toMatchObject([{ state: "Completed" }]),
    );
    expect(await attention(sim)).toMatchObject([{ code: "ClusterUnreachable", count: 1 }]);
    expect(await sim.client.inventory({ kind: ["delivery"], state: ["Current"] })).toMatchObject([
      { delivers: "nomadJob", clusterName: "near", running: "0", holds: 1 },
    ]);
  }, WITHOUT_SWEEPS));

test("a placed Flux source is held at a gate and after a rollback, and says which revision each cluster has", () =>
  simulate(async (sim) => {
    await fleetOf(sim, RINGS);
    const id = `${GROUP}/providers/FleetSync.Rollouts/placements/app`;
    const post = async (action: string, body?: object) => accepted(await sim.client.post(id, action, body));
    const properties = { fleetId: FLEET_ID, updateStrategyId: STRATEGY_ID, ...GATED };
    const put = (tag: string) =>
      sim.create(id, { location: "sim", properties: { ...properties, flux: payloadOf("flux", tag) } });
    const become = (...wanted: object[]) =>
      inTheEnd(sim, async () => {
        const all = await sim.client.inventory({ kind: ["delivery"] });
        expect(all.sort((a, b) => a.clusterName.localeCompare(b.clusterName))).toMatchObject(wanted);
      });
    await put("v1");
    await become({ state: "Current", holds: 1 }, { state: "Held", source: has("v1") });
    await shows(sim, [{ code: "AwaitingApproval", count: 1 }]);
    await post("approve", { stage: "prod", revision: 1 });
    await become({ state: "Current" }, { state: "Current" });
    await aMoment(sim);
    await put("v2");
    await become({ state: "Current", holds: 2, running: has("v2") }, { state: "Held", holds: 1, running: has("v1") });
    await post("rollback");
    const undone = { state: "Held", reason: { code: "RolledBack" }, holds: 1 };
    await become(undone, undone);
    await shows(sim, [{ code: "RolledBack", count: 2, message: has("on request"), remedy: has("If its spec is bad") }]);
  }));

test("a misspelt workload is a warning, although its rollout completes", () =>
  simulate(async (sim) => {
    const secret = { vault: VAULT, data: { password: "db" }, restart: [{ kind: "Deployment", name: "apii" }] };
    const placement = await (await secretFleet(sim, RINGS)).rollOut({ secret });
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Completed" });
    expect(await attention(sim)).toMatchObject([
      { severity: "warning", code: "WorkloadNotFound", message: has("nothing was checked") },
    ]);
  }, WITHOUT_SWEEPS));
