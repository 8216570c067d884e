import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../kernel/scheduler.ts";
import { registrationOf, type Simulation } from "../world/simulation.ts";
import type { KubernetesSite, Platform, Site } from "../world/sites.ts";
import { callsOn, simulate, sweeps } from "./support.ts";
import { aMoment, objectIn, PLATFORMS, reaches, syncedSecret, syncOf } from "./synced-secret.ts";

/** A second installation, whose clock is behind and whose sync pins a version, so that a flip would show. */
async function rivalOf(sim: Simulation, site: Site, version: string, clusterId = site.clusterId) {
  const peer = await sim.addInstallation();
  peer.installation.instances[0].clock.offsetMs = -HOUR;
  await peer.register(site, clusterId);
  const sync = await syncOf(peer, site, { clusterId });
  await sync.putClass(version);
  return sync;
}

/** The second installation has adopted the object, and the first has noticed. */
async function adoptedAway(sim: Simulation, platform: Platform) {
  const synced = await syncedSecret(sim, platform, { adopt: true });
  const formerMarks = synced.object.marks();
  const rival = await rivalOf(sim, synced.site, synced.first.version);
  await rival.put({ adopt: true });
  await reaches(sim, synced.sync, "TargetOwnedByAnother");
  return { ...synced, rival, formerMarks };
}

describe.each(PLATFORMS)("two installations (%s)", (platform) => {
  test("the second is refused without adopt, and its delete removes nothing", () =>
    simulate(async (sim) => {
      const { site, sync, object, first } = await syncedSecret(sim, platform);
      const { value } = sim.rotate("db");
      const rival = await rivalOf(sim, site, first.version);
      await rival.put();
      await sweeps(sim, 1);
      expect(await rival.ready()).toMatchObject({
        reason: "TargetNotOwned",
        message: expect.stringContaining("another installation"),
      });
      await rival.delete();
      await sweeps(sim, 1);
      expect([object.value(), await sync.reason()]).toEqual([value, "Synced"]);
    }));

  test.each(["the same id", "another id"])("when both say adopt, the later keeps it (cluster under %s)", (id) =>
    simulate(async (sim) => {
      const { site, sync, object, first } = await syncedSecret(sim, platform, { adopt: true });
      const rival = await rivalOf(sim, site, first.version, site.clusterId + (id === "another id" ? "-too" : ""));
      await rival.put({ adopt: true });
      await reaches(sim, rival, "Synced");
      const written = object.version();
      sim.rotate("db");
      await sync.put({ adopt: true, forceSynchronization: "again" });
      await sweeps(sim, 2);
      expect([object.version(), await rival.reason()]).toEqual([written, "Synced"]);
      expect(await sync.ready()).toMatchObject({
        reason: "TargetOwnedByAnother",
        message: expect.stringContaining("adopted by another installation"),
      });

      await sync.delete();
      await sweeps(sim, 1);
      expect([object.version(), await sync.reason()]).toEqual([written, undefined]);

      // The way to take it back.
      await sync.put({ adopt: true });
      await reaches(sim, rival, "TargetOwnedByAnother");
      expect(await sync.reason()).toBe("Synced");
    }),
  );

  test("only the adopter repairs it, whatever becomes of it", () =>
    simulate(async (sim) => {
      const { site, sync, object, first, rival, formerMarks } = await adoptedAway(sim, platform);
      sim.rotate("db");
      const calls: string[] = [];
      site.link.observers.add(({ from, isWrite }) => isWrite && calls.push(from.name));
      for (const meddle of [() => object.putMarks(formerMarks), () => object.putMarks(undefined), object.remove]) {
        meddle();
        await sweeps(sim, 1);
        expect([object.value(), await sync.reason(), await rival.reason()]).toEqual([
          first.value,
          "TargetOwnedByAnother",
          "Synced",
        ]);
      }
      expect(new Set(calls)).toEqual(new Set(["peer-1-instance-1"]));
    }));

  test("what the adopter has retained is not removed by the first one's delete", () =>
    simulate(async (sim) => {
      const { sync, object, first, rival } = await adoptedAway(sim, platform);
      await rival.put({ deletionPolicy: "Retain" });
      await rival.delete();
      await reaches(sim, rival, undefined);
      await sync.delete();
      await sweeps(sim, 1);
      expect([object.value(), object.mark()]).toEqual([first.value, undefined]);
    }));

  test("a copy of the store that runs beside the original stops at the first spec that it lacks", () =>
    simulate(async (sim) => {
      const { sync, object, first } = await syncedSecret(sim, platform);
      await sync.putClass(first.version);
      await aMoment(sim);
      const twin = await sim.addInstallation(sim.store.copy());
      const second = sim.rotate("db");
      await sync.putClass(second.version);
      await aMoment(sim);
      const written = object.version();
      await sweeps(sim, 2);
      expect([object.value(), object.version(), await sync.reason()]).toEqual([second.value, written, "Synced"]);
      expect(JSON.stringify(await twin.client.get(sync.id))).toContain("StoreBehindCluster");
    }));
});

describe.each(PLATFORMS)("one installation (%s)", (platform) => {
  test("marks that a tenant edits, strips or replays are put right, and hold up no rotation", () =>
    simulate(
      async (sim) => {
        const { site, sync, object } = await syncedSecret(sim, platform);
        const predecessors = object.marks();
        await sync.delete();
        await reaches(sim, sync, undefined);
        await sync.put();
        await aMoment(sim);
        const older = object.mark()!;
        await sync.put({ forceSynchronization: "1" });
        const neighbour = await syncOf(sim, site, { name: "neighbour", namespace: "other" });
        await neighbour.put();
        await aMoment(sim);
        const position = () => /"position":\d+/.exec(object.mark() ?? "")?.[0];
        const right = position()!;
        const meddlings = [
          () => object.setMark(object.mark()!.replace(right, `${right}999`)),
          () => object.setMark(object.mark()!.replace('"installation":"', '"installation":"A')),
          () => object.setMark("{"),
          () => object.setMark(null),
          () => object.setMark(older),
          () => object.putMarks(undefined),
          () => object.putMarks(predecessors),
          () => object.putMarks(objectIn(site, "other").marks()),
        ];
        for (const meddle of meddlings) {
          meddle();
          await sweeps(sim, 1);
          expect([position(), await sync.reason()]).toEqual([right, "Synced"]);
          meddle();
          const { value } = sim.rotate("db");
          await aMoment(sim);
          expect(object.value()).toBe(value);
          await sweeps(sim, 1);
        }
        expect(sim.history.events.filter(({ type }) => type.endsWith("Failed"))).toEqual([]);
      },
      { sweepMs: MINUTE },
    ));

  test("a cluster that is registered twice does not give its object two owners", () =>
    simulate(async (sim) => {
      const { site, sync } = await syncedSecret(sim, platform);
      const clusterId = await sim.create(`${site.clusterId}-too`, registrationOf(site));
      const second = await syncOf(sim, site, { name: "second", clusterId });
      await second.put({ adopt: true });
      await sweeps(sim, 1);
      expect([await sync.reason(), await second.reason()]).toEqual(["Synced", "TargetOwnedByAnother"]);
    }));

  test("a rotation is one write, and a quiet sweep none", () =>
    simulate(async (sim) => {
      const { site } = await syncedSecret(sim, platform);
      const calls = callsOn(site.link);
      sim.rotate("db");
      await aMoment(sim);
      expect(calls.map(({ isWrite }) => isWrite)).toEqual([true]);
      await sweeps(sim, 2);
      expect(calls.filter(({ what }) => what.includes("/db"))).toHaveLength(1);
    }));

  test("an edit is undone with the last good value while the newest version is disabled", () =>
    simulate(async (sim) => {
      const { site, sync, object, first } = await syncedSecret(sim, platform);
      sim.rotate("db").enabled = false;
      await reaches(sim, sync, "VaultObjectDisabled");
      site.editSecret("shop", "db", { password: "edited" });
      await sweeps(sim, 1);
      expect(object.value()).toBe(first.value);
    }));
});

test("a Secret that its cluster's own restore has made anew is still ours", () =>
  simulate(async (sim) => {
    const { site, sync, object } = await syncedSecret(sim, "kubernetes");
    const { model } = site as KubernetesSite;
    sim.rotate("db");
    await aMoment(sim);
    const backup = { metadata: { name: "db", ...object.marks() }, data: model.object("Secret", "shop", "db")!.data };
    await sync.put({ forceSynchronization: "1" });
    const { value } = sim.rotate("db");
    await aMoment(sim);
    object.remove();
    model.create("Secret", "shop", backup);
    await sweeps(sim, 1);
    expect([object.value(), await sync.reason()]).toEqual([value, "Synced"]);
  }));

test("a claim whose list of keys is not JSON holds up no repair", () =>
  simulate(async (sim) => {
    const { site, object, first } = await syncedSecret(sim, "nomad");
    object.putMarks(object.marks().map((claim: any) => ({ ...claim, Items: { ...claim.Items, keys: "[" } })));
    site.editSecret("shop", "db", { password: "edited" });
    await sweeps(sim, 1);
    expect(object.value()).toBe(first.value);
  }));

describe.each(PLATFORMS)("an object as a release that signed no marks left it (%s)", (platform) => {
  async function upgraded(sim: Simulation) {
    const synced = await syncedSecret(sim, platform, {
      restart: ["Deployment", "Job"].map((kind) => ({ kind, name: "api" })),
    });
    synced.site.addWorkload("shop", "api", "db");
    await sim.installation.stop();
    synced.object.setMark(null);
    const withoutMarks = (key: string, value: unknown) => (key === "marked" || key === "claim" ? undefined : value);
    await sim.installation.restore(JSON.parse(JSON.stringify(sim.store.copy(), withoutMarks)));
    return synced;
  }

  test("is not written until a write is due, which signs it", () =>
    simulate(async (sim) => {
      const { site, sync, object } = await upgraded(sim);
      const calls = callsOn(site.link);
      await sync.put();
      await sweeps(sim, 2);
      expect([calls.filter(({ isWrite }) => isWrite), await sync.reason()]).toEqual([[], "Synced"]);
      const { value } = sim.rotate("db");
      await aMoment(sim);
      expect([object.value(), object.mark()]).toEqual([value, expect.stringContaining('"claimedAtMs":0')]);
    }));

  test("is removed with its sync", () =>
    simulate(async (sim) => {
      const { sync, object } = await upgraded(sim);
      await sync.delete();
      await aMoment(sim);
      expect(object.data()).toBeUndefined();
    }));

  test("needs adopt from a second installation with the same manifest", () =>
    simulate(async (sim) => {
      const { site, sync, first } = await upgraded(sim);
      const rival = await rivalOf(sim, site, first.version);
      await rival.put();
      await reaches(sim, rival, "TargetNotOwned");
      await rival.put({ adopt: true });
      await reaches(sim, sync, "TargetOwnedByAnother");
      expect(await rival.reason()).toBe("Synced");
    }));
});
