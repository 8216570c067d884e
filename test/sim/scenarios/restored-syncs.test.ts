import { describe, expect, test } from "vitest";
import { stepAllClocks } from "../faults.ts";
import { HOUR, MINUTE } from "../kernel/scheduler.ts";
import { accepted } from "../world/simulation.ts";
import { eventually, simulate, sweeps } from "./support.ts";
import { aMoment, objectIn, PLATFORMS, reaches, syncedSecret, syncOf } from "./synced-secret.ts";

const TWO_KEYS = { objectSecretMapping: ["password", "copy"].map((targetKey) => ({ sourcePath: "db", targetKey })) };

describe.each(PLATFORMS)("a sync whose store is restored from an older copy (%s)", (platform) => {
  test("goes on with the vault's newest version while its spec is still the newest", () =>
    simulate(async (sim) => {
      const { sync, object } = await syncedSecret(sim, platform);
      const copy = sim.store.copy();
      const second = sim.rotate("db");
      await aMoment(sim);
      await sim.installation.restore(copy);
      await sweeps(sim, 1);
      expect([object.value(), await sync.reason()]).toEqual([second.value, "Synced"]);
      const third = sim.rotate("db");
      await aMoment(sim);
      expect(object.value()).toBe(third.value);
    }));

  test("from before its first delivery writes no old spec over a later sync of the same name", () =>
    simulate(async (sim) => {
      const site = await sim.register("east", platform, ["shop"]);
      sim.rotate("db");
      await (await syncOf(sim, await sim.register("west", platform, ["shop"]), { name: "other" })).put();
      const [sync, reconnect] = [await syncOf(sim, site), site.link.inject({ kind: "down" })];
      await sync.put();
      await aMoment(sim);
      const copy = sim.store.copy();
      reconnect();
      await sync.delete();
      await reaches(sim, sync, undefined);
      await sync.put(TWO_KEYS);
      await reaches(sim, sync, "Synced");

      await sim.installation.restore(copy);
      await reaches(sim, sync, "StoreBehindCluster");
      expect(Object.keys(objectIn(site).data()!).sort()).toEqual(["copy", "password"]);
      await sync.put(TWO_KEYS);
      await reaches(sim, sync, "Synced");
    }));

  test("does not put its last good value back while the newest version is disabled", () =>
    simulate(async (sim) => {
      const { sync, object } = await syncedSecret(sim, platform);
      const copy = sim.store.copy();
      const second = sim.rotate("db");
      await aMoment(sim);
      sim.rotate("db", { isAnnounced: false }).enabled = false;
      await sim.installation.restore(copy);
      await sweeps(sim, 2);
      expect([object.value(), await sync.reason()]).toEqual([second.value, "VaultObjectDisabled"]);
    }));

  test.each(["enabled", "disabled"])("leaves a later value, until its class is sent again (old pin %s)", (pin) =>
    simulate(async (sim) => {
      const { sync, object, first } = await syncedSecret(sim, platform);
      await sync.putClass(first.version);
      await aMoment(sim);
      const copy = sim.store.copy();
      const second = sim.rotate("db");
      await sync.putClass(second.version);
      await aMoment(sim);
      first.enabled = pin === "enabled";
      await sim.installation.restore(copy);
      await reaches(sim, sync, "StoreBehindCluster");
      expect(object.value()).toBe(second.value);

      // Once it knows, not even a repair uses the old spec.
      object.remove();
      if (platform === "nomad") object.putMarks(undefined);
      await sweeps(sim, 1);
      expect([object.value(), await sync.reason()]).toEqual([undefined, "StoreBehindCluster"]);

      await sync.putClass(second.version);
      await reaches(sim, sync, "Synced");
      expect(object.value()).toBe(second.value);
    }),
  );

  test.each([
    ["the present spec", TWO_KEYS, ["copy", "password"]],
    ["the old spec", {}, ["password"]],
  ])("keeps what later specs added, until a PUT of %s", (_, sentAgain, keys) =>
    simulate(async (sim) => {
      const { sync, object } = await syncedSecret(sim, platform);
      const copy = sim.store.copy();
      for (const forceSynchronization of ["a", "b", "c"]) await sync.put({ ...TWO_KEYS, forceSynchronization });
      await aMoment(sim);
      const written = object.version();
      await sim.installation.restore(copy);
      await reaches(sim, sync, "StoreBehindCluster");
      // A change of the class does not make the sync's own spec new.
      await sync.putClass(sim.rotate("db").version);
      await sweeps(sim, 1);
      expect([object.version(), await sync.reason()]).toEqual([written, "StoreBehindCluster"]);

      await sync.put(sentAgain);
      await sweeps(sim, 1);
      expect([Object.keys(object.data()!).sort(), await sync.reason()]).toEqual([keys, "Synced"]);

      // The same copy is behind what the restored store has written, too.
      await sim.installation.restore(copy);
      await reaches(sim, sync, "StoreBehindCluster");
    }),
  );

  test.each(["Delete", "Retain"])("does not remove or release a later object (%s)", (deletionPolicy) =>
    simulate(async (sim) => {
      const { sync, object } = await syncedSecret(sim, platform, { deletionPolicy });
      const copy = sim.store.copy();
      await sync.put(TWO_KEYS);
      await aMoment(sim);
      const before = [object.data(), object.mark()];
      await sim.installation.restore(copy);
      await sync.delete();
      await aMoment(sim);
      expect((await sim.client.get(sync.id)).properties.provisioningState).toBe("Failed");
      await sync.delete({ force: true });
      await sweeps(sim, 1);
      expect([await sync.reason(), object.data(), object.mark()]).toEqual([undefined, ...before]);
    }),
  );

  test.each([0, -HOUR])("leaves the object of a sync that has replaced it since (the clocks step by %i ms)", (stepMs) =>
    simulate(async (sim) => {
      const { sync, object } = await syncedSecret(sim, platform, { adopt: true });
      const copy = sim.store.copy();
      stepAllClocks(sim, stepMs);
      await sync.delete();
      await reaches(sim, sync, undefined);
      await sync.put(TWO_KEYS);
      await aMoment(sim);
      const written = object.version();
      await sim.installation.restore(copy);
      await reaches(sim, sync, "StoreBehindCluster");
      expect(object.version()).toBe(written);
      await sync.put(TWO_KEYS);
      await sweeps(sim, 1);
      expect(await sync.reason()).toBe("Synced");
    }),
  );

  test("takes its object on again with no adopt, when the copy is from before it was made", () =>
    simulate(async (sim) => {
      const { sync, object } = await syncedSecret(sim, platform);
      await sync.delete();
      await reaches(sim, sync, undefined);
      const copy = sim.store.copy();
      await sync.put();
      await aMoment(sim);
      await sim.installation.restore(copy);
      await sync.put();
      await reaches(sim, sync, "Synced");
      const { value } = sim.rotate("db");
      await aMoment(sim);
      expect(object.value()).toBe(value);
    }));
});

describe.each(PLATFORMS)("what is no restore (%s)", (platform) => {
  test("a write that was made and never recorded, with a further spec after it", () =>
    simulate(async (sim) => {
      const { site, sync, object } = await syncedSecret(sim, platform);
      const mend = site.link.inject({ kind: "lostReply", only: ({ what }) => what.split("?")[0].endsWith("/db") });
      await sync.put(TWO_KEYS);
      await eventually(sim, () => expect(object.data()).toHaveProperty("copy"));
      await sim.installation.stop();
      mend();
      await sim.installation.resume();
      await sync.put();
      await sweeps(sim, 1);
      expect([Object.keys(object.data()!), await sync.reason()]).toEqual([["password"], "Synced"]);
      expect(JSON.stringify(sim.history.events)).not.toContain("StoreBehindCluster");
    }));

  test("a forced delete whose class is made anew before the cluster is back", () =>
    simulate(async (sim) => {
      const { site, sync, object, first } = await syncedSecret(sim, platform);
      await sync.putClass(first.version);
      await aMoment(sim);
      const mend = site.link.inject({ kind: "down" });
      await sync.delete({ force: true });
      await reaches(sim, sync, undefined);
      accepted(await sim.client.delete(sync.classId));
      await aMoment(sim);
      await sync.putClass();
      mend();
      await sweeps(sim, 1);
      expect(object.data()).toBeUndefined();
    }));

  test("a sync that is deleted and made again while the clocks differ by a day", () =>
    simulate(async (sim) => {
      sim.spreadClocks(24 * HOUR);
      const { sync, object } = await syncedSecret(sim, platform);
      for (let round = 0; round < 3; round++) {
        await sync.delete();
        await reaches(sim, sync, undefined);
        await sync.put();
        const { value } = sim.rotate("db");
        await eventually(sim, () => expect(object.value()).toBe(value), 20 * MINUTE);
      }
      expect(JSON.stringify(sim.history.events)).not.toContain("StoreBehindCluster");
    }));
});

test("a Variable with its items in the request keeps the later ones, also once only its claim is left", () =>
  simulate(async (sim) => {
    const site = await sim.register("east", "nomad", ["shop"]);
    const id = `${site.clusterId}/variables/db`;
    const put = (password: string) => sim.create(id, { properties: { namespace: "shop", items: { password } } });
    const ref = { thing: "secret", namespace: "shop", name: "db" } as const;
    const seen = async () => [site.read(ref)?.password, (await sim.client.get(id)).properties.lastError?.code];
    await put("leaked");
    await aMoment(sim);
    const copy = sim.store.copy();
    await put("new");
    await aMoment(sim);

    await sim.installation.restore(copy);
    await sweeps(sim, 1);
    expect(await seen()).toEqual(["new", "StoreBehindCluster"]);
    site.remove(ref);
    await sim.installation.restore(copy);
    await sweeps(sim, 1);
    expect(await seen()).toEqual([undefined, "StoreBehindCluster"]);

    await put("new");
    await sweeps(sim, 1);
    expect(await seen()).toEqual(["new", undefined]);
    accepted(await sim.client.delete(id));
    await aMoment(sim);
    expect(site.read(ref)).toBeUndefined();
  }));
