// Helpers over `Store` that know nothing of resources: paging, batching, and retrying after a conflict.

import DataLoader from "dataloader";
import { backoffMs, withJitter, type Backoff } from "../../runtime/backoff.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { sleep } from "../../runtime/waiting.ts";
import {
  STORE_LIMITS,
  StoreConflict,
  type Range,
  type Row,
  type Store,
  type Write,
} from "../contract/backend-ports.ts";

const CONFLICT_ATTEMPTS = 12;
/** Most conflicts are over at once, so this many are tried again with no wait. */
const IMMEDIATE_RETRIES = 2;
const CONFLICT_BACKOFF: Backoff = { firstMs: 15, longestMs: 80 };
/** Six calls that each nearly time out. A try that took longer probably had its process paused. */
const LONGEST_TRY_MS = 60_000;

export async function* scanPages<Value>(store: Pick<Store, "scan">, range: Range): AsyncGenerator<Row<Value>[]> {
  for (let after = range.after; ;) {
    const rows = await store.scan<Value>({ ...range, after });
    if (rows.length > 0) yield rows;
    if (rows.length < (range.limit ?? STORE_LIMITS.rowsPerScan)) return;
    after = rows.at(-1)?.key;
  }
}

export async function scanAll<Value>(store: Pick<Store, "scan">, range: Range): Promise<Row<Value>[]> {
  const all: Row<Value>[] = [];
  for await (const rows of scanPages<Value>(store, range)) all.push(...rows);
  return all;
}

const encoded = new WeakMap<Write, string | undefined>();

/** A write's value as JSON. It is measured before it is stored, and encoded once for both. */
export function jsonOf(write: Exclude<Write, { kind: "delete" }>): string | undefined {
  if (!encoded.has(write)) encoded.set(write, JSON.stringify(write.value));
  return encoded.get(write);
}

export function bytesOf(writes: readonly Write[]): number {
  return writes.reduce((sum, write) => sum + (write.kind === "delete" ? 0 : Buffer.byteLength(jsonOf(write) ?? "")), 0);
}

/** Commits any number of writes in order, in as few commits as hold them. Only each commit is atomic. */
export async function commitInOrder(store: Store, writes: readonly Write[]): Promise<void> {
  let pending: Write[] = [];
  let bytes = 0;
  for (const write of writes) {
    const size = bytesOf([write]);
    if (pending.length === STORE_LIMITS.writesPerCommit || bytes + size > STORE_LIMITS.bytesPerCommit) {
      await store.commit(pending);
      [pending, bytes] = [[], 0];
    }
    pending.push(write);
    bytes += size;
  }
  if (pending.length > 0) await store.commit(pending);
}

/** Writes the row on condition that it is still as it was read, or still absent. */
export function guardedWrite(key: string, value: unknown, read: { etag: string } | undefined): Write {
  return read ? { kind: "replace", key, value, etag: read.etag } : { kind: "create", key, value };
}

/**
 * A conflict means look again: `attempt` must read afresh all that it decides on.
 *
 * `savesOnTheWay` is for one that may store something and then call a slow cluster. Two of those would take turns to start
 * each other over, for ever. So the loser waits at least as long as its try took, in which time the winner's ends.
 */
export async function retryOnConflict<Result>(
  runtime: Runtime,
  attempt: () => Promise<Result>,
  { savesOnTheWay = false } = {},
): Promise<Result> {
  for (let count = 0; ; count++) {
    const startedAt = runtime.monotonicMs();
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof StoreConflict) || count === CONFLICT_ATTEMPTS) throw error;
      if (count < IMMEDIATE_RETRIES) continue;
      const triedMs = savesOnTheWay ? Math.min(runtime.monotonicMs() - startedAt, LONGEST_TRY_MS) : 0;
      const longestMs = Math.max(backoffMs(CONFLICT_BACKOFF, count - IMMEDIATE_RETRIES), 2 * triedMs);
      // A random wait keeps writers that conflict from retrying at the same moment again.
      await sleep(runtime, withJitter(runtime, longestMs));
    }
  }
}

export interface Loader {
  get<Value>(key: string): Promise<Row<Value> | undefined>;
  /** Every row with this prefix. */
  scan<Value>(prefix: string): Promise<readonly Row<Value>[]>;
}

/**
 * Turns the reads that many passes make in one turn of the event loop into one `getMany`, and their scans of one prefix, such
 * as that of a fleet's members, into one scan. It caches nothing: each read begins after it was asked for.
 */
export function batchingLoader(runtime: Runtime, store: Store): Loader {
  const loadAll = async (wanted: readonly string[]): Promise<(Row | undefined)[]> => {
    const rows = await store.getMany([...new Set(wanted)]);
    return wanted.map((key) => rows.get(key));
  };
  const loader = new DataLoader(loadAll, { cache: false, batchScheduleFn: (run) => runtime.nextTurn(run) });
  const plannedScans = new Map<string, Promise<Row[]>>();
  async function scanNextTurn(prefix: string): Promise<Row[]> {
    await new Promise<void>((resolve) => runtime.nextTurn(resolve));
    plannedScans.delete(prefix);
    return scanAll(store, { prefix });
  }
  return {
    get: <Value>(key: string) => loader.load(key) as Promise<Row<Value> | undefined>,
    scan<Value>(prefix: string) {
      const rows = plannedScans.get(prefix) ?? scanNextTurn(prefix);
      plannedScans.set(prefix, rows);
      return rows as Promise<Row<Value>[]>;
    },
  };
}
