// The migration from stored format 1, on the data that the first release recorded. `stored-formats` shows that the
// migrated data carries on.

import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { openTableStore } from "../../shared/backends/azure/store.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { Engine, type Store } from "../../shared/engine/index.ts";
import { keys } from "../../shared/engine/store/keys.ts";
import { claimFormat } from "../../shared/engine/store/migration.ts";
import { scanAll } from "../../shared/engine/store/rows.ts";
import { resourceTypes } from "../../shared/resources/index.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { noCredential } from "../backends/support.ts";
import { startAzurite, type Azurite } from "../support/azurite.ts";
import { openBareEngine } from "../support/bare-engine.ts";
import { copyDataSet, dataSets, factsOf } from "./data-sets.ts";

let azurite: Azurite;
beforeAll(async () => void (azurite = await startAzurite()));
afterAll(() => azurite.stop());

const runtime = systemRuntime();
const isRecord = (key: string) => /^(res|gone)!/.test(key);
const rowsIn = (store: Store) => scanAll<any>(store, { prefix: "" });
const valuesIn = async (store: Store) =>
  Object.fromEntries((await rowsIn(store)).map(({ key, value }) => [key, value]));

/** A copy of the data set. `open` gives one more instance's connection to it. */
async function copyOf(set: string) {
  const directory = await createScratchDirectory("fleetsync-migration");
  onTestFinished(directory.remove);
  const account = factsOf(set).backend === "azure" ? azurite.newAccount() : undefined;
  await copyDataSet(set, { data: directory.path, azure: account && { azurite: account } });
  async function open(): Promise<Store> {
    const store = account
      ? await openTableStore(runtime, { target: account.connectionString, credential: noCredential })
      : openSqliteStore(runtime, join(directory.path, "fleetsync.db"));
    onTestFinished(() => store.close());
    return store;
  }
  const store = await open();
  const before = await valuesIn(store);
  const entries = Object.entries(before).map(([key, value]) => [key, isRecord(key) ? { ...value, format: 2 } : value]);
  return { store, open, before, migrated: { ...Object.fromEntries(entries), "meta!format": { version: 2 } } };
}

/** The store, with a step of the test's own around each commit. */
function around(store: Store, step: (commit: () => ReturnType<Store["commit"]>) => ReturnType<Store["commit"]>): Store {
  return {
    get: (key) => store.get(key),
    getMany: (wanted) => store.getMany(wanted),
    scan: (range) => store.scan(range),
    commit: (writes) => step(() => store.commit(writes)),
    removeIfUnchanged: (key, etag) => store.removeIfUnchanged(key, etag),
    close: () => store.close(),
  };
}

describe.each(dataSets().filter((set) => set.startsWith("format-1-")))("%s", (set) => {
  test("changes in its version numbers alone, and a second run writes nothing", async () => {
    const { store, before, migrated } = await copyOf(set);
    expect(before["meta!format"]).toEqual({ version: 1 });
    await claimFormat(runtime, store);
    expect(await valuesIn(store)).toEqual(migrated);
    const rows = await rowsIn(store);
    await claimFormat(runtime, store);
    expect(await rowsIn(store)).toEqual(rows);
  });

  test("comes out the same when two instances migrate it at once", async () => {
    const { store, open, migrated } = await copyOf(set);
    await Promise.all([store, await open()].map((each) => claimFormat(runtime, each)));
    expect(await valuesIn(store)).toEqual(migrated);
  });

  test("is finished by later instances, when each is killed after one commit", async () => {
    const { store, migrated } = await copyOf(set);
    const dying = around(store, (commit) => commit().then(() => Promise.reject(new Error("Killed."))));
    let deaths = 0;
    while (
      await claimFormat(runtime, dying).then(
        () => false,
        (error: Error) => error.message === "Killed.",
      )
    ) {
      deaths++;
      // The first release reads this, and so is shut out from the first commit on.
      expect((await store.get<any>("meta!format"))?.value.version).toBe(2);
    }
    expect(deaths).toBeGreaterThanOrEqual(3);
    expect(await valuesIn(store)).toEqual(migrated);
  });

  test("keeps what an older instance writes meanwhile", async () => {
    const { store, before, migrated } = await copyOf(set);
    const [changed, deleted] = Object.keys(before).filter(isRecord);
    let commits = 0;
    const busy = around(store, async (commit) => {
      // By the second commit, the records have been read.
      if (++commits === 2) {
        await store.commit([
          { kind: "put", key: changed, value: { ...before[changed], tags: { late: "yes" } } },
          { kind: "delete", key: deleted },
        ]);
      }
      return commit();
    });
    await claimFormat(runtime, busy);
    const expected = { ...migrated, [changed]: { ...migrated[changed], tags: { late: "yes" } }, [deleted]: undefined };
    expect(await valuesIn(store)).toEqual(expected);
  });

  test("is left as it is by what only reads it, as doctor does", async () => {
    const { store, before } = await copyOf(set);
    await Engine.open({ runtime, store, types: [] } as never, { readOnly: true });
    expect(await valuesIn(store)).toEqual(before);
  });
});

test("a record that an older instance makes after the migration gets format 2 with its next write", async () => {
  const { api, store, group, work } = await openBareEngine(resourceTypes);
  const id = `${group}/providers/Microsoft.ContainerService/fleets/late`;
  const key = keys.resourceOf(id);
  const formatOf = async () => (await store.get<any>(key))?.value.format;
  const age = async () =>
    store.commit([{ kind: "put", key, value: { ...(await store.get<any>(key))?.value, format: 1 } }]);
  await api.call("PUT", id, { location: "westeurope" });
  await age();
  await api.call("PUT", id, { location: "westeurope", tags: { a: "b" } });
  expect(await formatOf()).toBe(2);
  await age();
  await api.call("DELETE", id);
  await work();
  expect((await scanAll<any>(store, { prefix: "" })).filter(({ value }) => value.format === 1)).toEqual([]);
});
