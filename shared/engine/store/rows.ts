import { setTimeout as sleep } from "node:timers/promises";
import { jsonBytes } from "../../common/json.ts";
import {
  STORE_LIMITS,
  StoreConflict,
  type Range,
  type Row,
  type Store,
  type Write,
} from "../contract/backend-ports.ts";

const CONFLICT_ATTEMPTS = 12;
const JITTER_MS = 10;

export async function* scanPages<Value>(store: Store, range: Range): AsyncGenerator<Row<Value>[]> {
  for (let after = range.after; ;) {
    const rows = await store.scan<Value>({ ...range, after });
    if (rows.length > 0) yield rows;
    if (rows.length < (range.limit ?? STORE_LIMITS.rowsPerScan)) return;
    after = rows.at(-1)?.key;
  }
}

export async function scanAll<Value>(store: Store, range: Range): Promise<Row<Value>[]> {
  const all: Row<Value>[] = [];
  for await (const rows of scanPages<Value>(store, range)) all.push(...rows);
  return all;
}

export function bytesOf(writes: readonly Write[]): number {
  return writes.reduce((sum, write) => sum + (write.kind === "delete" ? 0 : jsonBytes(write.value)), 0);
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

/** A conflict means look again: `attempt` must read afresh all that it decides on. */
export async function retryOnConflict<Result>(attempt: (count: number) => Promise<Result>): Promise<Result> {
  for (let count = 0; ; count++) {
    try {
      return await attempt(count);
    } catch (error) {
      if (!(error instanceof StoreConflict) || count === CONFLICT_ATTEMPTS) throw error;
      // Writers that keep meeting must fall out of step.
      if (count > 1) await sleep(Math.random() * JITTER_MS * count);
    }
  }
}

/** Turns the reads that many passes make in one turn of the event loop into one `getMany`. It caches nothing. */
export class Loader {
  readonly #store: Store;
  #next: { keys: Set<string>; rows: Promise<Map<string, Row>> } | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  async get<Value>(key: string): Promise<Row<Value> | undefined> {
    this.#next ??= this.#plan();
    this.#next.keys.add(key);
    return (await this.#next.rows).get(key) as Row<Value> | undefined;
  }

  #plan(): { keys: Set<string>; rows: Promise<Map<string, Row>> } {
    const keys = new Set<string>();
    const rows = new Promise((resolve) => setImmediate(resolve)).then(() => {
      this.#next = undefined;
      return this.#store.getMany([...keys]);
    });
    return { keys, rows };
  }
}
