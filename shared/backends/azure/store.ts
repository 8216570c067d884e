import type { Range, Row, Store, Write } from "../../engine/index.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { checkKey, checkRange, checkWrites } from "../limits.ts";
import { failureOf } from "./failures.ts";
import { isRowMissing, storeUnavailable, Table } from "./table-client.ts";
import { commitWrites } from "./table-commit.ts";
import { readRange, readRow, readRows } from "./table-reads.ts";
import { isTableEtag, PARTITION, toRow } from "./table-rows.ts";
import type { AzureTarget } from "./targets.ts";

export interface TableStoreOptions extends AzureTarget {
  /** For each request. Default: 15 s. */
  timeoutMs?: number;
  /** Default: true. */
  createTable?: boolean;
}

/** The store on Table Storage. It creates its table when that is missing. */
export async function openTableStore(runtime: Runtime, options: TableStoreOptions): Promise<Store> {
  const { timeoutMs = 15_000, createTable = true, ...target } = options;
  const table = new Table(runtime, target, timeoutMs);
  if (createTable) await table.repeatable((client, request) => client.createTable(request)).catch(unavailable);
  return new TableStore(runtime, table);
}

class TableStore implements Store {
  readonly #runtime: Runtime;
  readonly #table: Table;

  constructor(runtime: Runtime, table: Table) {
    this.#runtime = runtime;
    this.#table = table;
  }

  async get<Value>(key: string): Promise<Row<Value> | undefined> {
    checkKey(key);
    const stored = await readRow(this.#table, key).catch(unavailable);
    return stored && toRow<Value>(stored);
  }

  async getMany<Value>(keys: readonly string[]): Promise<Map<string, Row<Value>>> {
    keys.forEach(checkKey);
    const rows = await readRows(this.#table, keys).catch(unavailable);
    return new Map(rows.map((stored) => [stored.rowKey, toRow<Value>(stored)]));
  }

  async scan<Value>(range: Range): Promise<Row<Value>[]> {
    const rows = await readRange(this.#table, checkRange(range)).catch(unavailable);
    if (!range.withWriteTimes) return rows.map((stored) => toRow<Value>(stored));
    return rows.map((stored) => ({ ...toRow<Value>(stored), writtenAtMs: Date.parse(stored.timestamp) }));
  }

  async commit(writes: readonly Write[]): Promise<Map<string, string>> {
    return commitWrites(this.#table, checkWrites(writes), this.#runtime.randomUuid()).catch(unavailable);
  }

  async removeIfUnchanged(key: string, etag: string): Promise<void> {
    checkKey(key);
    if (!isTableEtag(etag)) return;
    try {
      await this.#table.repeatable((client, request) => client.deleteEntity(PARTITION, key, { ...request, etag }));
    } catch (error) {
      const failure = failureOf(error);
      if (failure.status !== 412 && !isRowMissing(failure)) unavailable(error);
    }
  }

  async close(): Promise<void> {
    // The SDK has nothing to close: its idle connections do not keep the process alive.
  }
}

function unavailable(error: unknown): never {
  throw storeUnavailable(error);
}
