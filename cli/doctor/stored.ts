import { accessSync, constants, existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { failureOf } from "../../shared/backends/azure/failures.ts";
import { FleetsyncError, hasCode } from "../../shared/common/errors.ts";
import {
  Engine,
  keys,
  liveRecord,
  scanAll,
  Sealer,
  type Job,
  type Keyring,
  type ResourceRecord,
  type Store,
} from "../../shared/engine/index.ts";
import type { ResourceContext } from "../../shared/framework/define.ts";
import { resourceTypes } from "../../shared/resources/index.ts";
import { azureTargets, type BackendParts } from "../../shared/service.ts";
import { check, type Check, type DoctorOptions, type Finding } from "./checks.ts";

/** Twice the time within which lost work is sent again. */
const OVERDUE_MS = 120_000;

/** What a service has stored, opened so that nothing can be written. */
export interface Installation {
  store: Store;
  context: ResourceContext;
  records: ResourceRecord[];
}

export async function checkStore(
  options: DoctorOptions,
  parts: BackendParts,
): Promise<{ result: Check; installation: Installation | undefined }> {
  let installation: Installation | undefined;
  const remedy =
    options.backend === "azure" ? "Check FLEETSYNC_TABLES." : "Check --data, and run as the user that serve runs as.";
  const result = await check("store", remedy, async () => {
    const store = await openStore(options, parts);
    if (!store || !(await hasBeenUsed(store))) {
      return { warning: "No service has used it yet.", remedy: "Start fleetsync, or name the store that it uses." };
    }
    const records = (await scanAll<ResourceRecord>(store, { prefix: keys.resources })).flatMap(
      (row) => liveRecord(row) ?? [],
    );
    installation = { store, records, context: await readOnlyContext(store, options, parts) };
    return `It can be read. Resources: ${records.length}.`;
  });
  return { result, installation };
}

async function openStore(
  { backend, data }: DoctorOptions,
  { runtime, settings, ports }: BackendParts,
): Promise<Store | undefined> {
  if (backend === "azure") {
    const { openTableStore } = await import("../../shared/backends/azure/store.ts");
    const credential = (): typeof ports.identities.credential => ports.identities.credential;
    return openTableStore(runtime, { target: azureTargets(settings).tables, credential, createTable: false });
  }
  const { DATABASE_FILE } = await import("../../shared/backends/sqlite/backend.ts");
  const { openSqliteStore } = await import("../../shared/backends/sqlite/store.ts");
  const file = resolve(data, DATABASE_FILE);
  requireWritable(file);
  return existsSync(file) ? openSqliteStore(runtime, file, { readOnly: true }) : undefined;
}

/** The path, or as much of it as exists. */
function requireWritable(path: string): void {
  try {
    accessSync(path, constants.W_OK);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return requireWritable(dirname(path));
    throw new FleetsyncError("StoreUnavailable", { problem: `'${path}' cannot be written (${code}).` });
  }
}

async function hasBeenUsed(store: Store): Promise<boolean> {
  try {
    return !!(await store.get(keys.format));
  } catch (error) {
    if (hasCode(error, "StoreUnavailable") && failureOf(error.cause).code === "TableNotFound") return false;
    throw error;
  }
}

async function readOnlyContext(store: Store, options: DoctorOptions, parts: BackendParts): Promise<ResourceContext> {
  const refuse = (): Promise<never> =>
    Promise.reject(new FleetsyncError("ReadOnly", { problem: "doctor changes nothing." }));
  // Opened on use, so that a key which is missing fails its own check and not this one.
  const keyring = (): Promise<Keyring> => openKeyring(options, parts);
  const engine = await Engine.open(
    {
      ...parts,
      store: {
        get: (key) => store.get(key),
        getMany: (wanted) => store.getMany(wanted),
        scan: (range) => store.scan(range),
        close: () => store.close(),
        commit: refuse,
        removeIfUnchanged: refuse,
      },
      queue: { send: refuse },
      keyring: { current: async () => (await keyring()).current(), byId: async (id) => (await keyring()).byId(id) },
      sinks: [],
      types: resourceTypes,
      sweepMs: 0,
      operationTimeoutMs: 0,
    },
    { readOnly: true },
  );
  return engine.context() as ResourceContext;
}

async function openKeyring(
  { backend, data }: DoctorOptions,
  { runtime, vaultKeyring }: BackendParts,
): Promise<Keyring> {
  if (vaultKeyring && backend === "azure") return vaultKeyring;
  const { KEY_FILE, withFormerFile } = await import("../../shared/backends/sqlite/backend.ts");
  const { openFileKeyring } = await import("../../shared/backends/sqlite/keyring.ts");
  const file = join(data, KEY_FILE);
  return vaultKeyring
    ? withFormerFile(runtime, vaultKeyring, file)
    : openFileKeyring(runtime, file, { readOnly: true });
}

export async function checkSealingKey(
  options: DoctorOptions,
  parts: BackendParts,
  installation: Installation | undefined,
): Promise<Check[]> {
  if (!installation && !parts.vaultKeyring) return [];
  const remedy = "Restore the key with its old versions, and let the service read it. Or send each credential again.";
  const look = async (): Promise<Finding> => {
    const keyring = await openKeyring(options, parts);
    const { id } = await keyring.current();
    const sealer = new Sealer(parts.runtime, keyring);
    const digestKey = await installation?.store.get<string>(keys.digestKey);
    const sealed = [...(installation?.records ?? []), { uid: keys.digestKey, sealed: digestKey?.value }];
    let older = 0;
    for (const each of sealed) {
      if (!each.sealed) continue;
      await sealer.open(each.sealed, each.uid);
      if (await sealer.reseal(each.sealed, each.uid)) older++;
    }
    if (older === 0) return `All that is sealed opens under the current version, ${id}.`;
    return {
      warning: `Values still sealed under an older version: ${older}.`,
      remedy: "Keep the older versions until a sweep has run.",
    };
  };
  return [await check("sealing key", remedy, look)];
}

export async function checkWork(installation: Installation | undefined): Promise<Check[]> {
  if (!installation) return [];
  const { store, records } = installation;
  const overdue = async (): Promise<Finding> => {
    const cutoffMs = Date.now() - OVERDUE_MS;
    const jobs = await store.scan<Job>({ prefix: keys.jobs, before: keys.job(cutoffMs) });
    const count = jobs.filter((job) => job.value.dueAtMs < cutoffMs).length;
    if (count === 0) return "None is overdue.";
    return {
      warning: `Jobs over two minutes late: ${count}.`,
      remedy: "Check that an instance is running, and read its log.",
    };
  };
  const failing = async (): Promise<Finding> => {
    const [first, ...more] = records.filter((record) => record.problem);
    if (!first) return "None reports a failure.";
    const warning = `Resources that report a failure: ${more.length + 1}, such as '${first.id}' (${first.problem?.code}).`;
    return { warning, remedy: "Each one's status says why." };
  };
  return Promise.all([check("work", "Check the store.", overdue), check("resources", "Check the store.", failing)]);
}
