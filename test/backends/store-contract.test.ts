import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openTableStore } from "../../shared/backends/azure/store.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import {
  STORE_LIMITS,
  StoreConflict,
  type Row,
  type Store,
  type Write,
} from "../../shared/engine/contract/backend-ports.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { StoreModel } from "../sim/models/store.ts";
import { startAzurite, type Azurite } from "../support/azurite.ts";
import { fill, noCredential, numberedKeys, put, remove, temporaryFile } from "./support.ts";

let azurite: Azurite;
beforeAll(async () => void (azurite = await startAzurite()));
afterAll(() => azurite.stop());

/** Each makes an empty place, and gives a way to open it as often as there are instances. */
const backends: Record<string, () => () => Promise<Store>> = {
  SQLite() {
    const file = temporaryFile("store.db");
    return async () => openSqliteStore(systemRuntime(), file);
  },
  "Table Storage"() {
    const target = azurite.newAccount().connectionString;
    return () => openTableStore(systemRuntime(), { target, credential: noCredential });
  },
  "The simulator's model"() {
    const model = new StoreModel();
    return async () => ({
      get: async (key) => model.get(key),
      getMany: async (keys) => model.getMany(keys),
      scan: async (range) => model.scan(range),
      commit: async (writes) => model.commit(writes),
      removeIfUnchanged: async (key, etag) => model.removeIfUnchanged(key, etag),
      close: async () => undefined,
    });
  },
};

const KEY_CHARACTERS = [...Array(95).keys()].map((n) => String.fromCharCode(32 + n)).filter((c) => !/[/\\#?']/.test(c));
const keysOf = (rows: Row[]) => rows.map(({ key }) => key);

describe.each(Object.entries(backends))("%s", (name, emptyPlace) => {
  async function open(place = emptyPlace()) {
    const store = await place();
    onTestFinished(() => store.close());
    return store;
  }

  // The model has no clock.
  if (!name.includes("model"))
    test("a scan that asks is told when each row was written", async () => {
      const store = await open();
      const beforeMs = Date.now();
      await store.commit([put("k", 1)]);
      const [{ writtenAtMs }] = await store.scan({ prefix: "k", withWriteTimes: true });
      expect([writtenAtMs! >= beforeMs, writtenAtMs! <= Date.now()]).toEqual([true, true]);
    });

  test("any JSON value comes back as written, with the ETag that its commit gave", async () => {
    const store = await open();
    const largest = randomBytes(STORE_LIMITS.bytesPerRow)
      .toString("base64")
      .slice(0, STORE_LIMITS.bytesPerRow - 2);
    const values = [null, 0, false, "", "é\u0000😀\ud800", [1, [2]], { a: { b: null } }, largest, "€".repeat(299_000)];
    const etags = await store.commit(values.map((value, index) => put(`k${index}`, value)));
    const rows = values.map((value, index) => ({ key: `k${index}`, value, etag: etags.get(`k${index}`) }));
    expect(await store.scan({ prefix: "k" })).toEqual(rows);
    expect(await store.get("k7")).toEqual(rows[7]);
    await store.commit([put("k7", "short")]);
    expect((await store.get("k7"))?.value).toBe("short");
  });

  test("every character that a key may hold works in every call, and sorts by its code", async () => {
    const store = await open();
    const keys = KEY_CHARACTERS.map((character) => `k${character}x${character}`);
    keys.push("k{a}", "k%41", "k(a),b)", "10", "9", "k".repeat(500));
    await store.commit(keys.map((key) => ({ kind: "create", key, value: 1 })));
    await store.commit(keys.map((key) => ({ kind: "replace", key, value: key, etag: "*" })));
    expect(keysOf(await store.scan({ prefix: "" }))).toEqual(keys.toSorted());
    for (const key of keys) {
      expect((await store.get(key))?.value).toBe(key);
      expect(keysOf(await store.scan({ prefix: key }))).toEqual([key]);
    }
    await store.commit(keys.map(remove));
    expect(await store.scan({ prefix: "" })).toEqual([]);
  });

  test("a failed condition names its row and changes nothing", async () => {
    const store = await open();
    const old = (await store.commit([put("a"), put("b")])).get("a")!;
    await store.commit([put("a")]);
    const before = await store.scan({ prefix: "" });
    const losers: Write[] = [
      { kind: "create", key: "a", value: 1 },
      { kind: "replace", key: "a", value: 1, etag: old },
      { kind: "replace", key: "a", value: 1, etag: "not\r\nan etag" },
      { kind: "replace", key: "absent", value: 1, etag: "*" },
    ];
    for (const loser of losers) {
      for (const writes of [[loser], [put("c"), remove("gone"), remove("b"), loser]]) {
        await expect(store.commit(writes)).rejects.toMatchObject({ code: "StoreConflict", key: loser.key });
      }
    }
    expect(await store.scan({ prefix: "" })).toEqual(before);
  });

  test("a commit and a scan as large as the limits allow go through", async () => {
    const store = await open();
    const value = "x".repeat(STORE_LIMITS.bytesPerCommit / STORE_LIMITS.writesPerCommit - 2);
    expect((await store.commit(numberedKeys("a".repeat(495), 100).map((key) => put(key, value)))).size).toBe(100);
    const keys = numberedKeys("b", 1100);
    await fill(store, keys);
    expect(keysOf(await store.scan({ prefix: "b" }))).toEqual(keys.slice(0, 1000));
    expect(keysOf(await store.scan({ prefix: "b", after: keys[999] }))).toEqual(keys.slice(1000));
    expect([...(await store.getMany([...keys, "b", "c"])).keys()].sort()).toEqual(keys);
  });

  test("what is past a limit is refused for good, with nothing stored", async () => {
    const store = await open();
    const refused: [string, Write[]][] = [
      ["StoreLimitExceeded", numberedKeys("k", 100).map(remove)],
      ["StoreLimitExceeded", [put("big", "é".repeat(STORE_LIMITS.bytesPerRow / 2))]],
      ["StoreLimitExceeded", ["a", "b", "c"].map((key) => put(key, "x".repeat(850_000)))],
      ["InvalidStoreKey", [put("twice"), remove("twice")]],
      ["InvalidStoreValue", [{ kind: "put", key: "k", value: undefined }]],
      ...["", "k".repeat(501), ..."/\\#?'\né"].map((key): [string, Write[]] => ["InvalidStoreKey", [put(key)]]),
    ];
    for (const [code, writes] of refused) {
      await expect(store.commit([put("first"), ...writes])).rejects.toMatchObject({ code, transient: false });
    }
    await expect(store.get("it's")).rejects.toMatchObject({ code: "InvalidStoreKey" });
    await expect(store.scan({ prefix: "it's" })).rejects.toMatchObject({ code: "InvalidStoreKey" });
    await expect(store.scan({ prefix: "", limit: 1001 })).rejects.toMatchObject({ code: "StoreLimitExceeded" });
    expect(await store.scan({ prefix: "" })).toEqual([]);
  });

  test("racing writers on two instances lose no update", async () => {
    const place = emptyPlace();
    const stores = await Promise.all([open(place), open(place)]);
    await stores[0].commit([put("counter", 0)]);
    async function increment(store: Store): Promise<unknown> {
      const { value, etag } = (await store.get<number>("counter"))!;
      const writes: Write[] = [put(`seen${value}`), { kind: "replace", key: "counter", value: value + 1, etag }];
      return store
        .commit(writes)
        .catch((error) => (error instanceof StoreConflict ? increment(store) : Promise.reject(error)));
    }
    await Promise.all(Array.from({ length: 16 }, (_, index) => increment(stores[index % 2]!)));
    expect((await stores[1].get("counter"))?.value).toBe(16);
    expect(await stores[0].scan({ prefix: "seen" })).toHaveLength(16);
  });

  test("any sequence of calls behaves like a sorted map", async () => {
    const store = await open();
    let run = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 25 }), async (steps) => {
      const model = new Model(store, `run${run++}|`);
      for (const next of steps) await model.check(next);
      await model.check({ call: "scan", prefix: "" });
    });
    await fc.assert(property, { seed: 20261201, numRuns: 25 });
  });
});

const name = fc.string({ unit: fc.constantFrom("a", "~", "."), maxLength: 2 });
const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const condition = fc.constantFrom("current", "stale", "*");
const write = fc.record({
  kind: fc.constantFrom("create", "replace", "put", "put", "delete", "delete"),
  name,
  value: fc.jsonValue({ maxDepth: 2 }),
  condition,
});
const commit = fc.record({
  call: fc.constant("commit"),
  writes: fc.uniqueArray(write, { selector: (w) => w.name, maxLength: 5 }),
});
const step = fc.oneof(
  { arbitrary: commit, weight: 4 },
  fc.record({ call: fc.constant("remove"), name, condition }),
  fc.record({ call: fc.constant("getMany"), names: fc.array(name, { maxLength: 8 }) }),
  fc.record({
    call: fc.constant("scan"),
    prefix: name,
    after: maybe(name),
    before: maybe(name),
    limit: maybe(fc.nat(4)),
  }),
);

/** What a store must do, in its plainest form, checked against a real one under a prefix of its own. */
class Model {
  readonly rows = new Map<string, Row>();
  readonly history = new Map<string, string[]>();

  constructor(
    readonly store: Store,
    readonly prefix: string,
  ) {}

  async check(step: any) {
    const key = (name?: string) => (name === undefined ? undefined : this.prefix + name)!;
    if (step.call === "commit") {
      await this.commit(
        step.writes.map((w: any) => ({ ...w, key: key(w.name), etag: this.etag(key(w.name), w.condition) })),
      );
    } else if (step.call === "remove") {
      const etag = this.etag(key(step.name), step.condition);
      await this.store.removeIfUnchanged(key(step.name), etag);
      if (this.rows.get(key(step.name))?.etag === etag) this.rows.delete(key(step.name));
      expect(await this.store.get(key(step.name))).toEqual(this.rows.get(key(step.name)));
    } else if (step.call === "getMany") {
      const keys: string[] = step.names.map(key);
      expect(await this.store.getMany(keys)).toEqual(new Map([...this.rows].filter(([k]) => keys.includes(k))));
    } else {
      const range = { prefix: key(step.prefix), after: key(step.after), before: key(step.before), limit: step.limit };
      const inRange = (k: string) => k.startsWith(range.prefix) && k > (range.after ?? "") && k < (range.before ?? "~");
      const keys = [...this.rows.keys()].filter(inRange).sort().slice(0, range.limit);
      expect(await this.store.scan(range)).toEqual(keys.map((k) => this.rows.get(k)));
    }
  }

  etag(key: string, condition: string) {
    return condition === "*" ? "*" : (this.history.get(key)?.at(condition === "current" ? -1 : -2) ?? "none");
  }

  async commit(writes: Write[]) {
    const losers = writes.filter((write) => {
      const row = this.rows.get(write.key);
      if (write.kind === "replace") return !row || !["*", row.etag].includes(write.etag);
      return write.kind === "create" && row;
    });
    if (losers.length > 0) {
      const key = expect.toBeOneOf(losers.map((loser) => loser.key));
      return expect(this.store.commit(writes)).rejects.toMatchObject({ code: "StoreConflict", key });
    }
    const etags = await this.store.commit(writes);
    expect([...etags.keys()]).toEqual(writes.filter(({ kind }) => kind !== "delete").map(({ key }) => key));
    for (const write of writes) {
      this.rows.delete(write.key);
      if (write.kind === "delete") continue;
      const [etag, earlier] = [etags.get(write.key)!, this.history.get(write.key) ?? []];
      expect(earlier).not.toContain(etag);
      this.history.set(write.key, [...earlier, etag]);
      this.rows.set(write.key, { key: write.key, value: JSON.parse(JSON.stringify(write.value)), etag });
    }
  }
}
