// The marks of Flux objects and Nomad jobs. `marks` and `restored-syncs` have those of Secrets and Variables.
import { describe, expect, test } from "vitest";
import { HOUR } from "../kernel/scheduler.ts";
import { FLEET_ID } from "../operators/fleet.ts";
import { GROUP } from "../world/outside.ts";
import type { Simulation } from "../world/simulation.ts";
import { jobspecOf, type KubernetesSite, type NomadSite } from "../world/sites.ts";
import { deliveredIn, payloadOf, resourceOf, siteFor, THINGS, upgradeFromFormat1, type Thing } from "./releases.ts";
import { callsOn, inTheEnd, simulate, sweeps } from "./support.ts";
import { aMoment } from "./synced-secret.ts";

const BEHIND = /later than anything in fleetsync's data/;

async function delivered(sim: Simulation, thing: Thing, more: object = {}) {
  const site = await siteFor(sim, thing);
  const resource = resourceOf(sim, sim, site);
  await resource.put("v1", more);
  await resource.reaches(/Succeeded/);
  return { site, resource, object: deliveredIn(site) };
}

async function secondInstallation(sim: Simulation, site: Awaited<ReturnType<typeof siteFor>>) {
  const peer = await sim.addInstallation();
  await peer.register(site);
  return resourceOf(sim, peer, site);
}

/** A placement of `app` on a fleet of this one site. */
async function placementOn(sim: Simulation, clusterId: string) {
  await sim.create(FLEET_ID, { location: "sim" });
  await sim.create(`${FLEET_ID}/members/east`, { properties: { clusterResourceId: clusterId } });
  const id = `${GROUP}/providers/FleetSync.Rollouts/placements/app`;
  const status = async () => (await sim.client.get(id)).properties.status;
  return {
    status,
    async put(payload: object, state = "Completed") {
      await sim.create(id, { location: "sim", properties: { fleetId: FLEET_ID, ...payload } });
      await aMoment(sim);
      await inTheEnd(sim, async () => expect(await status()).toMatchObject({ state }));
    },
  };
}

describe.each(THINGS)("%s", (thing) => {
  test("that is ahead of a restored store is neither put back nor deleted, until a spec is sent again", () =>
    simulate(async (sim) => {
      const { resource, object } = await delivered(sim, thing);
      const copy = sim.store.copy();
      await resource.put("v2");
      await sim.installation.restore(copy);
      await resource.reaches(BEHIND);
      await sweeps(sim, 1);
      expect(object.release()).toBe("v2");

      await sim.installation.restore(copy);
      await resource.delete();
      expect([object.release(), await resource.state()]).toEqual(["v2", expect.stringMatching(BEHIND)]);

      await sim.installation.restore(copy);
      await resource.reaches(BEHIND);
      // Once it knows, not even a repair uses the old spec.
      object.remove();
      await sweeps(sim, 1);
      expect(object.release()).toBeUndefined();
      await resource.put("v3");
      await sweeps(sim, 1);
      expect([object.release(), await resource.state()]).toEqual(["v3", "Succeeded"]);
    }));

  test("of a placement keeps its later release after a restore, and takes a new revision", () =>
    simulate(async (sim) => {
      const site = await siteFor(sim, thing);
      const [placement, object] = [await placementOn(sim, site.clusterId), deliveredIn(site)];
      // The Kustomization changes only with v2, so it keeps the mark of a write that the store has lost.
      const payload = (release: string) =>
        thing === "job"
          ? { nomadJob: payloadOf(thing, release) }
          : { flux: { ...payloadOf(thing, release), kustomizations: { apps: { prune: release !== "v1" } } } };
      await placement.put(payload("v1"));
      const copy = sim.store.copy();
      await placement.put(payload("v2"));
      await sim.installation.restore(copy);
      await sweeps(sim, 2);
      expect(object.release()).toBe("v2");
      expect(JSON.stringify(await placement.status())).toContain("StoreBehindCluster");
      for (const release of ["v3", "v4"]) {
        await placement.put(payload(release));
        await sweeps(sim, 1);
        expect(object.release()).toBe(release);
        expect(JSON.stringify(await placement.status())).not.toContain("StoreBehindCluster");
      }
    }));

  test("is refused to a second installation that applies the same manifest", () =>
    simulate(async (sim) => {
      const { site, resource, object } = await delivered(sim, thing);
      const second = await secondInstallation(sim, site);
      await second.put("v2");
      await sweeps(sim, 2);
      expect(await second.state()).toMatch(/belongs to another installation/);
      await second.delete();
      expect([object.release(), await resource.state(), await second.state()]).toEqual(["v1", "Succeeded", "Gone"]);
    }));

  test("that a second installation adopts is given up, though the first has adopt too", () =>
    simulate(async (sim) => {
      const { site, resource, object } = await delivered(sim, thing, { adopt: true });
      const version = object.version();
      const second = await secondInstallation(sim, site);
      await second.put("v1", { adopt: true });
      await resource.reaches(/adopted by another installation/);
      expect(object.version()).toBe(version);

      await second.put("v2", { adopt: true });
      await resource.put("v3", { adopt: true });
      await sweeps(sim, 2);
      expect(object.release()).toBe("v2");
      await resource.delete();
      await sweeps(sim, 1);
      expect([object.release(), await resource.state(), await second.state()]).toEqual(["v2", "Gone", "Succeeded"]);
    }));

  test("whose mark a tenant edits gets it back, and nothing else changes", () =>
    simulate(async (sim) => {
      const { resource, object } = await delivered(sim, thing);
      const version = object.version();
      const positionOf = () => /"position":(\d+)/.exec(object.mark() ?? "")?.[1];
      const position = positionOf();
      object.setMark(object.mark()!.replace(/"position":/, "$&9"));
      await sweeps(sim, 1);
      expect([positionOf(), object.version(), await resource.state()]).toEqual([position, version, "Succeeded"]);
    }));

  test("from before marks were signed is still ours, and is not written until it changes", () =>
    simulate(async (sim) => {
      const { site, resource, object } = await delivered(sim, thing);
      const calls = callsOn(site.link);
      await upgradeFromFormat1(sim, site);
      await resource.put("v1");
      await sweeps(sim, 2);
      expect([calls.filter(({ isWrite }) => isWrite), await resource.state()]).toEqual([[], "Succeeded"]);

      const second = await secondInstallation(sim, site);
      await second.put("v9");
      expect([object.release(), await second.state()]).toEqual(["v1", expect.stringMatching(/did not make it/)]);
      await second.delete();

      await resource.put("v2");
      expect([object.release(), object.mark()]).toEqual(["v2", expect.stringContaining('"claimedAtMs":0')]);
      await resource.delete();
      expect([object.release(), await resource.state()]).toEqual([undefined, "Gone"]);
    }));
});

describe.each(["signed", "unsigned"])("copies of a Flux configuration's %s objects", (marks) => {
  const COPIED = [
    ["Secret", "app-auth"],
    ["GitRepository", "app"],
    ["Kustomization", "app-apps"],
  ] as const;

  async function copied(sim: Simulation, namespace: string, suffix: string) {
    const { site, resource } = await delivered(sim, "flux");
    const { model } = site as KubernetesSite;
    if (marks === "unsigned") await upgradeFromFormat1(sim, site);
    for (const [kind, name] of COPIED) {
      const { metadata, status: _, ...rest } = model.object(kind, "shop", name)!;
      const { labels, annotations } = metadata;
      model.create(kind, namespace, { ...rest, metadata: { name: name + suffix, labels, annotations } });
    }
    const names = () => COPIED.flatMap(([kind]) => model.objects(kind, namespace).map(({ metadata }) => metadata.name));
    return { site, resource, names };
  }

  test("stay through sweeps, a prune and the delete", () =>
    simulate(async (sim) => {
      const { site, resource, names } = await copied(sim, "shop", "-copy");
      const calls = callsOn(site.link);
      await sweeps(sim, 2);
      expect(calls.filter(({ isWrite }) => isWrite)).toEqual([]);
      await resource.put("v2", { kustomizations: {} });
      expect(names()).toEqual(["app-auth", "app-auth-copy", "app", "app-copy", "app-apps-copy"]);
      await resource.delete();
      await sweeps(sim, 1);
      expect([await resource.state(), ...names()]).toEqual(["Gone", "app-auth-copy", "app-copy", "app-apps-copy"]);
    }));

  test("are open to adopt", () =>
    simulate(async (sim) => {
      const { site, resource } = await copied(sim, "shop", "-copy");
      const other = resourceOf(sim, sim, site, "app-copy");
      await other.put("v2");
      expect(await other.state()).toMatch(/did not make it/);
      await other.put("v2", { adopt: true });
      await sweeps(sim, 1);
      expect([await other.state(), await resource.state()]).toEqual(["Succeeded", "Succeeded"]);
    }));
});

describe("a restored store", () => {
  test.each([
    ["prunes no kustomization that was added since", { apps: {}, more: {} }, ["app-apps", "app-more"]],
    ["brings back no kustomization that was removed since", {}, []],
  ])("%s", (_, kustomizations, names) =>
    simulate(async (sim) => {
      const { site, resource } = await delivered(sim, "flux");
      const copy = sim.store.copy();
      await resource.put("v1", { kustomizations });
      await sim.installation.restore(copy);
      await resource.reaches(BEHIND);
      const objects = (site as KubernetesSite).model.objects("Kustomization", "shop");
      expect(objects.map(({ metadata }) => metadata.name)).toEqual(names);
    }),
  );

  test("registers no old version of a job that has been purged since", () =>
    simulate(async (sim) => {
      const { resource, object } = await delivered(sim, "job");
      const copy = sim.store.copy();
      await resource.put("v2");
      await sim.installation.stop();
      object.remove();
      await sim.installation.restore(copy);
      await resource.reaches(BEHIND);
      expect(object.release()).toBeUndefined();
    }));
});

describe("a job", () => {
  const scalable = (release: string, Count = 1) => {
    const { TaskGroups, ...job } = jobspecOf("app", release);
    return { jobspec: { ...job, TaskGroups: [{ ...TaskGroups[0], Count, Scaling: { Max: 5 } }] }, namespace: "shop" };
  };
  function scaler({ model }: NomadSite) {
    const group = () => model.job("shop", "app")!.TaskGroups[0];
    const scale = (Count: number) =>
      model.editJob("shop", "app", { TaskGroups: [{ ...group(), Count, Scaling: { Min: 1, Max: 5 } }] });
    return { scale, count: () => group().Count };
  }

  test("keeps its scaled count when a placement rolls out and rolls back", () =>
    simulate(async (sim) => {
      const site = (await siteFor(sim, "job")) as NomadSite;
      const [placement, { scale, count }] = [await placementOn(sim, site.clusterId), scaler(site)];
      await placement.put({ nomadJob: scalable("v1") });
      scale(3);
      await placement.put({ nomadJob: scalable("v2") });
      await placement.put({ nomadJob: scalable("v3.crashes") }, "RolledBack");
      expect([deliveredIn(site).release(), count()]).toEqual(["v2", 3]);
    }));

  test.each([
    [1, 3],
    [2, 2],
  ])("from stored format 1, scaled from 1 to 3 and then given the count %i, has %i", (declared, expected) =>
    simulate(
      async (sim) => {
        const { site, resource } = await delivered(sim, "job", scalable("v1"));
        const { scale, count } = scaler(site as NomadSite);
        scale(3);
        await upgradeFromFormat1(sim, site);
        await resource.put("v2", scalable("v2", declared));
        expect(count()).toBe(expected);
      },
      { sweepMs: 1000 * HOUR },
    ),
  );

  test("that is copied, Meta and all, is open to adopt, and stays when the original is deleted", () =>
    simulate(async (sim) => {
      const { site, resource } = await delivered(sim, "job");
      const { model } = site as NomadSite;
      const { Meta, TaskGroups } = model.job("shop", "app")!;
      model.addJob("shop", "copy", { Meta, TaskGroups });
      const other = resourceOf(sim, sim, site, "copy");
      await other.put("v1");
      expect(await other.state()).toMatch(/did not make it/);
      await other.put("v1", { adopt: true });
      await resource.delete();
      await sweeps(sim, 1);
      expect([await other.state(), model.job("shop", "copy")]).toMatchObject([
        "Succeeded",
        { Version: 0, Stop: false },
      ]);
    }));

  test("that was retained leaves no Variable, and goes to the next resource of its id, even days later", () =>
    simulate(
      async (sim) => {
        const { site, resource, object } = await delivered(sim, "job", { deletionPolicy: "Retain" });
        await resource.delete();
        expect((site as NomadSite).model.variables()).toEqual([]);
        await sim.sleep(26 * HOUR);
        await resource.put("v1");
        expect([await resource.state(), object.version()]).toEqual(["Succeeded", 0]);
      },
      { sweepMs: HOUR, instances: 1 },
    ));
});
