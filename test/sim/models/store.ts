import { checkKey, checkRange, checkWrites } from "../../../shared/backends/limits.ts";
import { StoreConflict, type Range, type Row, type Write } from "../../../shared/engine/contract/backend-ports.ts";

export type StoreCopy = readonly Row<any>[];

/**
 * The store's port in memory, under the limits of every backend. Readers share each row's value, which is frozen, so
 * code that changes what it has read fails at once.
 */
export class StoreModel {
  /** Told of each commit, with its rows as JSON. A deleted row has none. */
  onCommit?: (rows: { key: string; json?: string; value?: any }[]) => void;
  readonly #rows = new Map<string, Row<any>>();
  readonly #sortedKeys: string[] = [];
  #commits = 0;

  get<Value>(key: string): Row<Value> | undefined {
    checkKey(key);
    return this.#rows.get(key);
  }

  getMany<Value>(keys: readonly string[]): Map<string, Row<Value>> {
    return new Map(keys.flatMap((key) => this.get<Value>(key) ?? []).map((row) => [row.key, row]));
  }

  scan<Value>(range: Range): Row<Value>[] {
    const { from, below, limit } = checkRange(range);
    const start = this.#indexOf(from);
    const end = Math.min(below === undefined ? Infinity : this.#indexOf(below), start + limit);
    return this.#sortedKeys.slice(start, end).map((key) => this.#rows.get(key)!);
  }

  commit(writes: readonly Write[]): Map<string, string> {
    const checked = checkWrites(writes);
    for (const write of checked) {
      const row = this.#rows.get(write.key);
      if (write.kind === "create" && row) throw new StoreConflict(write.key);
      if (write.kind === "replace" && !(row && [row.etag, "*"].includes(write.etag)))
        throw new StoreConflict(write.key);
    }
    const etag = String(++this.#commits);
    const rows = checked.map((write) => {
      const { key } = write;
      if (write.kind === "delete") return (this.#delete(key), { key });
      const value = frozen(JSON.parse(write.json));
      if (!this.#rows.has(key)) this.#sortedKeys.splice(this.#indexOf(key), 0, key);
      this.#rows.set(key, { key, value, etag });
      return { key, json: write.json, value };
    });
    this.onCommit?.(rows);
    return new Map(checked.filter(({ kind }) => kind !== "delete").map(({ key }) => [key, etag]));
  }

  removeIfUnchanged(key: string, etag: string): void {
    if (this.get(key)?.etag === etag) this.commit([{ kind: "delete", key }]);
  }

  /** All rows as of this moment, as in a copy of the data folder. */
  copy(): StoreCopy {
    return this.#sortedKeys.map((key) => this.#rows.get(key)!);
  }

  /** Nobody is told, since this is no commit. */
  replaceWith(copy: StoreCopy): void {
    this.#rows.clear();
    for (const row of copy) this.#rows.set(row.key, { ...row, etag: String(++this.#commits) });
    this.#sortedKeys.splice(0, Infinity, ...this.#rows.keys());
  }

  #delete(key: string): void {
    if (this.#rows.delete(key)) this.#sortedKeys.splice(this.#indexOf(key), 1);
  }

  /** Of the first key that is not less than this one. */
  #indexOf(key: string): number {
    let [low, high] = [0, this.#sortedKeys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#sortedKeys[middle] < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function frozen<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  for (const key in value) frozen(value[key]);
  return Object.freeze(value);
}
