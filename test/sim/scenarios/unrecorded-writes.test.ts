import { expect, test } from "vitest";
import { checkNeverOlder } from "../../promises/values.ts";
import { MINUTE } from "../kernel/scheduler.ts";
import { vaultRefusal } from "../models/key-vault.ts";
import { setUpProviderClass, SyncOperator } from "../operators/syncs.ts";
import { eventually, simulate, sweeps } from "./support.ts";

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

function throwOutage(): never {
  throw vaultRefusal(503);
}
