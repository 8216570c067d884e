import { expect, test } from "vitest";
import { checkNeverOlder } from "../../promises/values.ts";
import { MINUTE } from "../kernel/scheduler.ts";
import { vaultRefusal } from "../models/key-vault.ts";
import { setUpProviderClass, SyncOperator } from "../operators/syncs.ts";
import { VAULT } from "../world/outside.ts";
import type { NomadSite } from "../world/sites.ts";
import { eventually, fleetOf, placeSecret, simulate, sweeps } from "./support.ts";

test.each(["kubernetes", "nomad"] as const)(
  "a rotation that was written and not recorded is not taken back while the newest version cannot be read (%s)",
  (platform) =>
    simulate(async (sim) => {
      await setUpProviderClass(sim);
      const site = await sim.register("east", platform, ["team"]);
      await new SyncOperator(sim, sim.random, site, "db").setUp();
      await sim.sleep(MINUTE);

      // The write arrives, its reply is lost, and from then on the vault gives only versions that are asked for by id.
      const get = sim.vault.get.bind(sim.vault);
      const mendCluster = site.link.inject({ kind: "lostReply" });
      const newest = sim.rotate("shared-password");
      const held = () => site.read({ thing: "secret", namespace: "team", name: "db" })?.password;
      site.link.observers.add(({ isWrite }) => {
        if (isWrite) sim.vault.get = (name, version) => (version ? get(name, version) : throwOutage());
      });
      await eventually(sim, () => expect(held()).toBe(newest.value));
      mendCluster();
      await sweeps(sim, 2);

      expect([held(), ...checkNeverOlder(sim.history)]).toEqual([newest.value]);
    }),
);

test("a Variable that goes back after an unrecorded write restarts its job, which may have read that write", () =>
  simulate(async (sim) => {
    const { putMember } = await fleetOf(sim, {});
    const site = (await sim.register("east", "nomad", ["shop"])) as NomadSite;
    await putMember("east", { group: "canary" });
    site.addWorkload("shop", "api", "db");
    const v1 = sim.rotate("db").value;
    const db = await placeSecret(sim, {
      secret: { vault: VAULT, data: { password: "db" }, restart: [{ kind: "Job", name: "api" }] },
    });
    await db.reaches({ state: "Completed" });

    // The Variable's write arrives, and from then on nothing is answered.
    const mend = site.link.inject({ kind: "lostReply", only: ({ what }) => what.includes("/var/db") });
    const v2 = sim.rotate("db").value;
    const cutOff = site.link.inject({ kind: "down", only: () => db.heldAt("east") === v2 });
    await eventually(sim, () => expect(db.heldAt("east")).toBe(v2));
    await db.post("rollback");
    await sim.sleep(MINUTE);
    for (const end of [mend, cutOff]) end();
    await eventually(
      sim,
      () => expect([db.heldAt("east"), site.model.job("shop", "api")!.Version]).toEqual([v1, 1]),
      10 * MINUTE,
    );
  }));

function throwOutage(): never {
  throw vaultRefusal(503);
}
