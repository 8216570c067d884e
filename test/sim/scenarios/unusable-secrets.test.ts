import { expect, test } from "vitest";
import { SECOND } from "../kernel/scheduler.ts";
import { VAULT } from "../world/outside.ts";
import { accepted, type Simulation } from "../world/simulation.ts";
import { GATED, secretFleet } from "./secret-fleet.ts";
import { callsOn, inTheEnd, simulate, sweeps } from "./support.ts";

function rotateToExpired(sim: Simulation, secret: string) {
  sim.rotate(secret).expiresOn = new Date(sim.nowMs - 5 * SECOND);
}

test("a member whose allowedVaults forbid it fails with the reason, and the vault is not read for it", () =>
  simulate(async (sim) => {
    const { v1, members, place } = await secretFleet(sim, { a: "prod" });
    const allow = async (vault: object) =>
      accepted(await sim.client.patch(members.a.site.clusterId, { properties: { allowedVaults: [vault] } }));
    const reads = callsOn(sim.links.vault);
    await allow({ name: VAULT, namespaces: ["another"] });
    const placement = await place();
    await placement.reaches({ state: "Failed", error: { code: "VaultNotAllowed" } });
    await sweeps(sim, 2);
    expect(reads).toEqual([]);
    await allow({ name: VAULT });
    await placement.reaches({ state: "Completed" });
    expect(members.a.value()).toBe(v1);
    expect(reads).not.toEqual([]);
  }));

test("of two secrets that rotate moments apart, production sees only the pair; an unusable one holds both back", () =>
  simulate(async (sim) => {
    const { members, rollOut } = await secretFleet(sim, { canary: "canary", prod: "prod" });
    const { canary, prod } = members;
    const calls = callsOn(prod.site.link);
    sim.rotate("user");
    const placement = await rollOut({ ...GATED, secret: { vault: VAULT, data: { password: "db", user: "user" } } });
    const u2 = sim.rotate("user").value;
    await placement.reaches({ revision: 2 });
    const v2 = sim.rotate("db").value;
    await placement.approve(3);
    await placement.reaches({ state: "Completed" });
    expect([prod.value("user"), prod.value()]).toEqual([u2, v2]);
    expect(calls.filter(({ what }) => /^PATCH .*\/secrets\//.test(what))).toHaveLength(1);

    rotateToExpired(sim, "user");
    const v3 = sim.rotate("db").value;
    await placement.reaches({ revision: 3, error: { code: "VaultObjectExpired" } });
    await sweeps(sim, 2);
    expect([canary.value("user"), canary.value()]).toEqual([u2, v2]);
    const u4 = sim.rotate("user").value;
    await inTheEnd(sim, () => expect([canary.value("user"), canary.value()]).toEqual([u4, v3]));
  }));

test("a spec that is rolled back while the vault has a fault is not tried again", () =>
  simulate(async (sim) => {
    const { rollOut } = await secretFleet(sim, { a: "prod" });
    const placement = await rollOut();
    rotateToExpired(sim, "db");
    await placement.put({ secret: { vault: VAULT, data: { password: { object: "db", property: "absent" } } } });
    await placement.reaches({ state: "RolledBack" });
    const reads = callsOn(sim.links.vault);
    await sweeps(sim, 3);
    expect(reads.length).toBeGreaterThanOrEqual(3);
    expect(await placement.status()).toMatchObject({
      revision: 2,
      state: "RolledBack",
      error: { code: "VaultObjectExpired" },
    });
  }));
