// A large installation's sweep trusts a summary for each namespace. A spot check of one record makes a small world do so.
import { describe, expect, test, vi } from "vitest";
import { FleetsyncError } from "../../../shared/common/errors.ts";
import { newJob } from "../../../shared/engine/store/jobs.ts";
import { keys } from "../../../shared/engine/store/keys.ts";
import type { ResourceContext } from "../../../shared/framework/define.ts";
import type { Identity } from "../../../shared/providers/entra/api.ts";
import type { CallFacts } from "../kernel/link.ts";
import { HOUR, MINUTE, SECOND } from "../kernel/scheduler.ts";
import { FLEET_ID } from "../operators/fleet.ts";
import { identities } from "../world/clients.ts";
import { GROUP, VAULT } from "../world/outside.ts";
import { accepted, registrationOf, type Simulation } from "../world/simulation.ts";
import type { Platform, Site } from "../world/sites.ts";
import { callsOn, eventsOf, eventually, simulate, sweeps } from "./support.ts";
import { aMoment, objectIn, PLATFORMS, syncOf } from "./synced-secret.ts";

const SETTINGS = { spotCheckRecords: 1, instances: 1 };
const DAY = 24 * HOUR;

/** Makes something that keeps the vault secret `db` in the object of this name, and gives its id. */
type Keep = (name: string) => Promise<string>;

const KEEPERS = {
  async sync(sim: Simulation, site: Site): Promise<Keep> {
    const first = await syncOf(sim, site);
    await first.put();
    const { extendedLocation, properties } = await sim.client.get(first.id);
    const { provisioningState, status, ...spec } = properties;
    return (name) =>
      sim.create(first.id.replace(/db$/, name), {
        ...{ location: "sim", extendedLocation },
        properties: { ...spec, targetName: name },
      });
  },
  async placement(sim: Simulation, site: Site): Promise<Keep> {
    await sim.create(FLEET_ID, { location: "sim" });
    await sim.create(`${FLEET_ID}/members/east`, { properties: { clusterResourceId: site.clusterId } });
    return (name) =>
      sim.create(`${GROUP}/providers/FleetSync.Rollouts/placements/${name}`, {
        location: "sim",
        properties: { fleetId: FLEET_ID, namespaces: ["shop"], secret: { vault: VAULT, data: { password: "db" } } },
      });
  },
};

const summariesIn = (sim: Simulation) => sim.store.copy().filter(({ key }) => key.startsWith(keys.allSummaries));
const settledIn = (sim: Simulation): string[] =>
  summariesIn(sim).flatMap(({ value }) => value.settled.flatMap((each: any) => each.value.names));
const hasLogged = (sim: Simulation, text: string) =>
  [...sim.history.texts["the log"]].some((line) => line.includes(text));

/** Resolves when a sweep that begins from now on has ended. It spot-checks no record of a cluster, so it has only the summaries. */
async function sweepOnTrust(sim: Simulation) {
  const after = keys.endOf(keys.swept);
  if (sim.store.get(keys.spotCheck)) sim.store.commit([{ kind: "put", key: keys.spotCheck, value: { after } }]);
  const last = sim.store.get(keys.lastSweep)?.etag;
  await eventually(sim, () => expect(sim.store.get(keys.lastSweep)?.etag).not.toBe(last));
  await sim.sleep(MINUTE);
}

async function untilSummarized(sim: Simulation, name = "db") {
  await sweepOnTrust(sim);
  await sweepOnTrust(sim);
  expect(settledIn(sim)).toContain(name);
}

async function summarized(sim: Simulation, keeper: keyof typeof KEEPERS, platform: Platform) {
  const site = await sim.register("east", platform, ["shop"]);
  const first = sim.rotate("db");
  const keep = await KEEPERS[keeper](sim, site);
  const id = await keep("db");
  await untilSummarized(sim);
  return { site, first, keep, id, object: objectIn(site) };
}

/** The keys of the rows that are read from now on, but for the review of versions, which alone scans all records of a type. */
function rowsRead({ store }: Simulation): string[] {
  const read: string[] = [];
  const [get, scan] = [store.get.bind(store), store.scan.bind(store)];
  store.get = (key) => (key === keys.lastSweep || read.push(key), get(key));
  store.scan = (range) =>
    scan<any>(range).map((row) => (range.prefix.startsWith(keys.resources) || read.push(row.key), row));
  return read;
}

const holderOf = (sim: Simulation) =>
  sim.store.copy().find(({ key, value }) => key.startsWith(keys.resources) && value.state?.delivered)!;

describe.each(PLATFORMS.flatMap((platform) => [["sync", platform] as const, ["placement", platform] as const]))(
  "under the summary of a %s on %s",
  (keeper, platform) => {
    test("a sweep reads no record, yet repairs drift, and finds a lost event, an expiry and a disabled version", () =>
      simulate(async (sim) => {
        const { site, first, object } = await summarized(sim, keeper, platform);
        const { key, value: holder } = holderOf(sim);
        const verifiedAt = () => Date.parse(sim.store.get<string>(keys.verified(holder.type, holder.place))!.value);
        const [read, quietFromMs] = [rowsRead(sim), sim.nowMs];
        const [vaultCalls, summaries] = [callsOn(sim.links.vault), summariesIn(sim)];
        await sweepOnTrust(sim);
        expect(read.filter((each) => each.startsWith(keys.sweptAt(keys.place(holder.place))))).toEqual([]);
        expect(summariesIn(sim)).toEqual(summaries);
        expect(vaultCalls).toHaveLength(1);
        expect(verifiedAt()).toBeGreaterThan(quietFromMs);

        sim.asAnotherTool(() => site.editSecret("shop", "db", { password: "edited" }));
        await sweepOnTrust(sim);
        expect(object.value()).toBe(first.value);

        await untilSummarized(sim);
        const mark = object.mark();
        sim.asAnotherTool(() => object.setMark(null));
        await sweepOnTrust(sim);
        expect([mark, object.mark()]).toEqual([expect.any(String), expect.any(String)]);

        await untilSummarized(sim);
        const second = sim.rotate("db", { isAnnounced: false });
        await sweepOnTrust(sim);
        expect(object.value()).toBe(second.value);

        await untilSummarized(sim);
        const warnAtMs = sim.nowMs + 30 * MINUTE;
        second.expiresOn = new Date(warnAtMs + 30 * DAY);
        await sweepOnTrust(sim);
        await untilSummarized(sim);
        const warnings = () => eventsOf(sim, "Secret.NearExpiry").length;
        while (sim.nowMs < warnAtMs - 10 * MINUTE) await sweepOnTrust(sim);
        expect(warnings()).toBe(0);
        while (sim.nowMs < warnAtMs + 2 * MINUTE) await sweepOnTrust(sim);
        expect(warnings()).toBe(1);

        await untilSummarized(sim);
        second.enabled = false;
        await sweepOnTrust(sim);
        expect(sim.store.get<any>(key)!.value.problem).toMatchObject({ code: "VaultObjectDisabled" });
        expect(hasLogged(sim, "A spot check")).toBe(false);
      }, SETTINGS));

    test("a neighbour's late create is undone, and the rows of the emptied namespace go", () =>
      simulate(async (sim) => {
        const { site, keep, id } = await summarized(sim, keeper, platform);
        const late = () => site.read({ thing: "secret", namespace: "shop", name: "late" });
        const isCreate = ({ what }: CallFacts) => /^POST .*\/secrets|^PUT \/v1\/var\/late/.test(what);
        const endDelay = site.link.inject({ kind: "lateWrite", delayMs: 30 * MINUTE, only: isCreate });
        const lateId = await keep("late");
        await sim.sleep(5 * SECOND);
        accepted(await sim.client.delete(lateId));
        await sim.sleep(MINUTE);
        endDelay();
        await untilSummarized(sim);
        await eventually(sim, () => expect(late()).toBeDefined());
        await sweepOnTrust(sim);
        expect(late()).toBeUndefined();

        accepted(await sim.client.delete(id));
        await aMoment(sim);
        for (const { clock } of sim.installation.instances) clock.offsetMs += 2 * DAY;
        await sweeps(sim, 2);
        const placeKey = keys.place({ lane: site.clusterId, group: "shop" });
        expect([sim.store.get(placeKey), sim.store.scan({ prefix: keys.summaries(placeKey) })]).toEqual([
          undefined,
          [],
        ]);
      }, SETTINGS));
  },
);

test("a summary is not spoiled by a Secret of another's, nor verified while its cluster is down", () =>
  simulate(async (sim) => {
    const { site } = await summarized(sim, "sync", "nomad");
    const { type, place } = holderOf(sim).value;
    const summaries = summariesIn(sim);
    sim.asAnotherTool(() => (site.model as any).putVariable("shop", "foreign", { key: "value" }));
    await sweepOnTrust(sim);
    const verified = sim.store.get(keys.verified(type, place));
    site.link.inject({ kind: "down" });
    await sweepOnTrust(sim);
    expect([summariesIn(sim), sim.store.get(keys.verified(type, place))]).toEqual([summaries, verified]);
  }, SETTINGS));

test("a pinned version that is no longer the newest is found disabled", () =>
  simulate(async (sim) => {
    const { first, id } = await summarized(sim, "placement", "kubernetes");
    const { provisioningState, status, ...spec } = (await sim.client.get(id)).properties;
    const secret = { vault: VAULT, data: { password: { object: "db", version: first.version } } };
    await sim.create(id, { location: "sim", properties: { ...spec, secret } });
    await aMoment(sim);
    sim.rotate("db");
    await untilSummarized(sim);
    first.enabled = false;
    await sweepOnTrust(sim);
    expect(holderOf(sim).value.problem).toMatchObject({ code: "VaultObjectDisabled" });
  }, SETTINGS));

test("a vault that is taken from allowedVaults is found by the summary, were its signal lost", () =>
  simulate(async (sim) => {
    const { site } = await summarized(sim, "sync", "kubernetes");
    for (const { key } of sim.store.scan({ prefix: keys.allWatches })) sim.store.commit([{ kind: "delete", key }]);
    const { properties } = registrationOf(site) as any;
    await sim.create(site.clusterId, { location: "sim", properties: { ...properties, allowedVaults: [] } });
    await aMoment(sim);
    expect(holderOf(sim).value.problem).toBeUndefined();
    await sweepOnTrust(sim);
    expect(holderOf(sim).value.problem).toMatchObject({ code: "VaultNotAllowed" });
  }, SETTINGS));

test.each([
  {
    fault: "a summary that leaves a Secret out",
    warning: "A spot check found a summary to be wrong",
    plant(sim: Simulation) {
      const { key, value } = summariesIn(sim)[0];
      sim.store.commit([{ kind: "put", key, value: { ...value, settled: [] } }]);
    },
  },
  {
    fault: "a namespace whose row is lost",
    warning: "A spot check found resources that sweeps were passing over",
    plant: (sim: Simulation) => sim.store.commit([{ kind: "delete", key: keys.place(holderOf(sim).value.place) }]),
  },
])("$fault is found within a round of spot checks", ({ plant, warning }) =>
  simulate(async (sim) => {
    const { site, first, object } = await summarized(sim, "sync", "kubernetes");
    plant(sim);
    sim.asAnotherTool(() => site.editSecret("shop", "db", { password: "edited" }));
    await sweepOnTrust(sim);
    expect(object.value()).toBe("edited");

    await sweeps(sim, sim.store.scan({ prefix: keys.swept }).length);
    expect([object.value(), hasLogged(sim, warning)]).toEqual([first.value, true]);
    await untilSummarized(sim);
  }, SETTINGS),
);

test("after a signal has been given up, the next sweep trusts no summary", () =>
  simulate(async (sim) => {
    const { site, first, object } = await summarized(sim, "sync", "kubernetes");
    const [{ key, value }] = summariesIn(sim);
    sim.store.commit([{ kind: "put", key, value: { ...value, settled: [] } }]);
    sim.asAnotherTool(() => site.editSecret("shop", "db", { password: "edited" }));
    const engine = sim.installation.instances[0].engine!;
    const job = newJob(engine.runtime, { kind: "signal", topic: "any", cause: "lost" }, { correlationId: "lost" });
    sim.store.commit([{ kind: "put", key: job.key, value: job }]);
    expect(await engine.work({ body: { job: job.key }, deliveryCount: 9 })).toMatchObject({ kind: "deadLetter" });
    await sweepOnTrust(sim);
    expect(object.value()).toBe(first.value);
  }, SETTINGS));

test("a sweep that trusted no summary and was cut short begins again as such", () =>
  simulate(async (sim) => {
    const { site, first, object } = await summarized(sim, "sync", "kubernetes");
    const [{ key, value }] = summariesIn(sim);
    const cutShort = { isUntrusted: true, after: keys.endOf(keys.swept) };
    sim.store.commit([
      { kind: "put", key, value: { ...value, settled: [] } },
      { kind: "put", key: keys.spotCheck, value: cutShort },
    ]);
    sim.asAnotherTool(() => site.editSecret("shop", "db", { password: "edited" }));
    await eventually(sim, () => expect(sim.store.get(keys.spotCheck)?.value).not.toEqual(cutShort));
    await sim.sleep(MINUTE);
    expect(object.value()).toBe(first.value);
  }, SETTINGS));

test("a summary reads the vault as the sync's own application, and so finds that it can no longer sign in", () =>
  simulate(async (sim) => {
    const clientId = "00000000-0000-4000-8000-000000000a99";
    let isTrusted = true;
    const token: Identity["token"] = (scope) =>
      isTrusted
        ? identities.service.token(scope)
        : Promise.reject(new FleetsyncError("SignInRefused", { problem: "It is not trusted." }));
    using federated = vi.spyOn(identities, "federated").mockReturnValue({ id: clientId, principal: clientId, token });
    const { id } = await summarized(sim, "sync", "kubernetes");
    const classId = id.replace("secretSyncs", "azureKeyVaultSecretProviderClasses");
    const { provisioningState, ...properties } = (await sim.client.get(classId)).properties;
    await sim.create(classId, { location: "sim", properties: { ...properties, clientId } });
    await untilSummarized(sim);
    expect(federated).toHaveBeenLastCalledWith(expect.objectContaining({ clientId }));
    isTrusted = false;
    await sweepOnTrust(sim);
    expect(holderOf(sim).value.problem).toMatchObject({ code: "SignInRefused" });
  }, SETTINGS));

test("one read of the newest version serves a sweep's checks of that version, also after its value has left memory", () =>
  simulate(async (sim) => {
    const { version } = sim.rotate("db");
    const { ports, freshAfter } = sim.installation.instances[0].engine!.context() as ResourceContext;
    const read = { vault: VAULT, type: "secret", name: "db", identity: identities.service, freshAfter } as const;
    const calls = callsOn(sim.links.vault);
    const newest = await ports.vaults.describe(read);
    await ports.vaults.getPinned(read, version, Infinity);
    await sim.sleep(3 * MINUTE);
    expect([await ports.vaults.describe(read, version), await ports.vaults.describe(read)]).toEqual([newest, newest]);
    expect(calls).toHaveLength(1);
    await ports.vaults.describe({ ...read, freshAfter: freshAfter + MINUTE }, version);
    expect(calls).toHaveLength(2);
  }, SETTINGS));

test("the change feed finds a new namespace, and does not list the records of those that are unchanged", () =>
  simulate(
    async (sim) => {
      const { site, first } = await summarized(sim, "sync", "kubernetes");
      const shop = keys.sweptAt(keys.place(holderOf(sim).value.place));
      const read = rowsRead(sim);
      site.model.addNamespace("other");
      await (await syncOf(sim, site, { name: "other", namespace: "other" })).put();
      await sim.sleep(MINUTE);
      expect(read.filter((key) => key.startsWith(shop))).toEqual([]);
      sim.asAnotherTool(() => site.editSecret("other", "db", { password: "edited" }));
      await aMoment(sim);
      expect(objectIn(site, "other").value()).toBe(first.value);
    },
    { ...SETTINGS, feed: true },
  ));

test("a store with no rows for its namespaces, as after a restore or an upgrade, is swept in full at once", () =>
  simulate(async (sim) => {
    const { site, first, object } = await summarized(sim, "sync", "kubernetes");
    const added = [keys.places, keys.allSummaries, keys.spotCheck];
    await sim.installation.restore(sim.store.copy().filter(({ key }) => !added.some((each) => key.startsWith(each))));
    sim.asAnotherTool(() => site.editSecret("shop", "db", { password: "edited" }));
    await sweepOnTrust(sim);
    expect(object.value()).toBe(first.value);
  }, SETTINGS));

test("a quiet sweep reads as many rows for 4N syncs as for N, and one more for each further 500", () =>
  simulate(async (sim) => {
    const { site, first, keep } = await summarized(sim, "sync", "kubernetes");
    const read = rowsRead(sim);
    // One tick more or less may fall in the time. Each reads the format, and the jobs that are stored just then.
    const ofSweep = () => read.splice(0).filter((key) => key !== keys.format && !key.startsWith(keys.jobs));
    let count = 1;
    async function quietSweepWith(syncs: number) {
      await Promise.all(Array.from({ length: syncs - count }, () => keep(`db-${++count}`)));
      await untilSummarized(sim);
      expect(settledIn(sim)).toHaveLength(syncs);
      read.length = 0;
      await sweepOnTrust(sim);
      return ofSweep();
    }
    const few = await quietSweepWith(10);
    expect(await quietSweepWith(40)).toHaveLength(few.length);
    const summaryRows = (rows: string[]) => rows.filter((key) => key.startsWith(keys.allSummaries)).length;
    expect(summaryRows(await quietSweepWith(510))).toBe(summaryRows(few) + 1);

    const name = settledIn(sim).at(-1)!;
    sim.asAnotherTool(() => site.editSecret("shop", name, { password: "edited" }));
    await sweepOnTrust(sim);
    expect(site.read({ thing: "secret", namespace: "shop", name })).toEqual({ password: first.value });
  }, SETTINGS));
