// The inventory measures a target against the vault, and events tell of what does not stop a rollout.
import { expect, test } from "vitest";
import { MINUTE, SECOND } from "../kernel/scheduler.ts";
import { VAULT } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";
import { GATED, secretFleet, WITH_RESTART } from "./secret-fleet.ts";
import { eventsOf, simulate, sweeps, WITHOUT_SWEEPS } from "./support.ts";
import { aMoment, PLATFORMS, syncedSecret } from "./synced-secret.ts";

const RINGS = { canary: "canary", prod: "prod" };
const targets = (sim: Simulation) => sim.client.inventory({ kind: ["target"] });
const held = (code: string, text: string) => ({
  state: "Held",
  reason: { code, message: expect.stringContaining(text) },
});

test("after a rollback every target is held behind the vault, until a retry or a good version", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut({ ...WITH_RESTART, healthTimeoutSeconds: 30 });
    const bad = sim.rotate("db", { isBad: true });
    await placement.reaches({ state: "RolledBack" });
    await sweeps(sim, 1);
    const objects = [{ version: sim.history.versions[0].version, newestVersion: bad.version, state: "Held" }];
    const behind = { ...held("RolledBack", "fleetsync rollout retry db"), objects };
    expect(await targets(sim)).toMatchObject([behind, behind]);

    const { version } = sim.rotate("db");
    await placement.reaches({ revision: 3, state: "Completed" });
    const current = { state: "Current", objects: [{ version, newestVersion: version, state: "Current" }] };
    expect(await targets(sim)).toMatchObject([current, current]);
  }));

test("a skipped member is held, and a version that the spec pins is current", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    const placement = await rollOut(GATED);
    sim.rotate("db");
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    await placement.post("skip", { targets: [{ type: "Stage", name: "prod" }] });
    await placement.reaches({ state: "Completed" });
    expect(await targets(sim)).toMatchObject([{ state: "Current" }, held("HeldByStage", "skipped")]);

    const { version } = sim.history.versions[0];
    await placement.put({ secret: { vault: VAULT, data: { password: { object: "db", version } } } });
    await placement.approve(3);
    await placement.reaches({ revision: 3, state: "Completed" });
    const all = await targets(sim);
    expect(all.map(({ state, objects }) => [state, objects[0].newestVersion])).toEqual(
      Array(2).fill(["Current", undefined]),
    );
  }));

test("when only the user rotates, the password's time and state do not move", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    sim.rotate("user");
    const placement = await rollOut({ ...GATED, secret: { vault: VAULT, data: { password: "db", user: "user" } } });
    const passwords = async () => (await targets(sim)).map(({ objects }) => objects[0]);
    const before = await passwords();
    sim.rotate("user");
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    const [canary, prod] = await targets(sim);
    expect([canary.objects[1].deliveredAt, prod.state, prod.objects[1].state]).toEqual([
      canary.deliveredAt,
      "Held",
      "Held",
    ]);
    expect(await passwords()).toEqual(before);
    await placement.approve(2);
    await placement.reaches({ state: "Completed" });
    expect(await passwords()).toEqual(before);
  }));

test("a refused rotation is published once, and what waits with it is not current", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    sim.rotate("user");
    await rollOut({ secret: { vault: VAULT, data: { password: "db", user: "user" } } });
    sim.vault.set("db", "disabled").enabled = false;
    await sweeps(sim, 2);
    expect((await targets(sim)).map(({ state }) => state)).toEqual(["Current", "Current"]);
    sim.rotate("user");
    await sweeps(sim, 1);
    expect(await targets(sim)).toMatchObject(Array(2).fill(held("BehindVault", "disabled")));
    expect(eventsOf(sim, "Rollout.RotationRefused")).toMatchObject([
      { data: { error: { code: "VaultObjectDisabled" } } },
    ]);
  }));

test("while the vault cannot be read, no placed secret is called current", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    await rollOut();
    const mend = sim.links.vault.inject({ kind: "down" });
    sim.rotate("db");
    await sim.sleep(MINUTE);
    expect((await targets(sim)).map(({ state }) => state)).toEqual(["Stale", "Stale"]);
    mend();
    await sweeps(sim, 1);
    expect((await targets(sim)).map(({ state }) => state)).toEqual(["Current", "Current"]);
  }));

test.each(PLATFORMS)(
  "a sync on %s that is cut off says what it is behind, and its cluster says so at once",
  (platform) =>
    simulate(async (sim) => {
      const { site, first } = await syncedSecret(sim, platform);
      const reconnect = site.link.inject({ kind: "down" });
      const { version } = sim.rotate("db");
      await sim.sleep(5 * SECOND);
      expect(await targets(sim)).toMatchObject([
        { state: "Stale", objects: [{ version: first.version, newestVersion: version }] },
      ]);
      await sim.sleep(2 * MINUTE);
      const lost = { subject: site.clusterId, data: { error: { code: "ClusterUnreachable" } } };
      expect(eventsOf(sim, "Cluster.Unreachable")).toMatchObject([lost]);
      expect(Date.parse(eventsOf(sim, "Cluster.Unreachable")[0].time) - sim.history.versions[1].atMs).toBeLessThan(
        5 * SECOND,
      );

      reconnect();
      await sim.sleep(MINUTE);
      expect(eventsOf(sim, "Cluster.Recovered")).toMatchObject([{ subject: site.clusterId }]);
      expect(await targets(sim)).toMatchObject([{ state: "Current" }]);
    }, WITHOUT_SWEEPS),
);

test("a member's deferral is published before its rollout completes, and so is its catching up", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod", far: "prod" });
    const placement = await rollOut();
    const seen = sim.history.events.length;
    const reconnect = members.far.cutOff();
    sim.rotate("db");
    await placement.reaches({ revision: 2, state: "Completed" });
    await aMoment(sim);
    reconnect();
    await sim.sleep(MINUTE);
    const told = sim.history.events.slice(seen).filter(({ type }) => /Rollout\.(Member|Completed)/.test(type));
    expect(told).toMatchObject([
      {
        type: "FleetSync.Rollout.MemberDeferred",
        data: { member: "far", revision: 2, error: { code: "ClusterUnreachable" } },
      },
      { type: "FleetSync.Rollout.Completed", data: { deferred: ["far"] } },
      { type: "FleetSync.Rollout.MemberCaughtUp", data: { member: "far", revision: 2 } },
    ]);
  }, WITHOUT_SWEEPS));

test("a sync whose restart names no workload needs attention, although its Secret is current", () =>
  simulate(async (sim) => {
    await syncedSecret(sim, "kubernetes", { restart: [{ kind: "Deployment", name: "apii" }] });
    expect(await sim.client.inventory({ kind: ["attention", "target"] })).toMatchObject([
      { severity: "warning", code: "WorkloadNotFound", message: expect.stringContaining("shop/apii"), count: 1 },
      { state: "Current", warnings: [{ code: "WorkloadNotFound" }] },
    ]);
  }));

test("the event that asks for an approval says when nothing was checked", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, RINGS);
    const secret = { ...WITH_RESTART.secret, restart: [{ kind: "Deployment", name: "apii" }] };
    const placement = await rollOut({ ...GATED, secret });
    sim.rotate("db");
    await placement.reaches({ revision: 2, awaitingApproval: "prod" });
    const warnings = [{ code: "WorkloadNotFound", message: expect.stringContaining("nothing was checked") }];
    expect(eventsOf(sim, "Rollout.AwaitingApproval").at(-1)!.data).toMatchObject({ revision: 2, warnings });
  }));
