import type { Range, Row, Store, Write } from "../contract/backend-ports.ts";

/** A store that tells how many calls it has under way, so that work can be begun no faster than it answers. */
export class CountedStore implements Store {
  callsUnderWay = 0;
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  get<Value>(key: string): Promise<Row<Value> | undefined> {
    return this.#count(this.#store.get(key));
  }

  getMany<Value>(keys: readonly string[]): Promise<Map<string, Row<Value>>> {
    return this.#count(this.#store.getMany(keys));
  }

  scan<Value>(range: Range): Promise<Row<Value>[]> {
    return this.#count(this.#store.scan(range));
  }

  commit(writes: readonly Write[]): Promise<Map<string, string>> {
    return this.#count(this.#store.commit(writes));
  }

  removeIfUnchanged(key: string, etag: string): Promise<void> {
    return this.#count(this.#store.removeIfUnchanged(key, etag));
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #count<Result>(call: Promise<Result>): Promise<Result> {
    this.callsUnderWay++;
    return call.finally(() => this.callsUnderWay--);
  }
}
