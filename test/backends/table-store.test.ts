import { TableClient } from "@azure/data-tables";
import { UnsecuredJWT } from "jose";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { TABLE_NAME } from "../../shared/backends/azure/names.ts";
import { openTableStore } from "../../shared/backends/azure/store.ts";
import { checkTransport } from "../../shared/backends/azure/targets.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { startAzurite, type Azurite } from "../support/azurite.ts";
import { startTableProxy } from "../support/table-proxy.ts";
import { fill, noCredential, numberedKeys, put, remove } from "./support.ts";

let azurite: Azurite;
beforeAll(async () => void (azurite = await startAzurite()));
afterAll(() => azurite.stop());

const unavailable = { code: "StoreUnavailable", transient: true };

/** `store` goes through the proxy, and `other` is a second instance that does not. */
async function open({ timeoutMs }: { timeoutMs?: number } = {}) {
  const account = azurite.newAccount();
  const proxy = await startTableProxy(account);
  onTestFinished(() => proxy.stop());
  const other = await openTableStore(systemRuntime(), { target: account.connectionString, credential: noCredential });
  const store = await openTableStore(systemRuntime(), {
    target: proxy.connectionString,
    credential: noCredential,
    timeoutMs,
  });
  proxy.reset();
  return { account, proxy, store, other };
}

describe("the number of requests", () => {
  test("neighbours are read by range, and scattered keys one by one", async () => {
    const { proxy, store, other } = await open();
    const keys = numberedKeys("sync|", 1500);
    await fill(other, keys);
    async function cost(wanted: string[]) {
      proxy.reset();
      expect([...(await store.getMany(wanted)).keys()].sort()).toEqual(wanted);
      return { ranges: proxy.count("range"), reads: proxy.count("read") };
    }
    expect(await cost(keys.slice(200, 1200))).toEqual({ ranges: 1, reads: 0 });
    expect(await cost([...keys.slice(0, 50), ...keys.slice(-50)])).toEqual({ ranges: 2, reads: 0 });
    expect(await cost(keys.filter((_, index) => index % 3 === 0))).toEqual({ ranges: 2, reads: 0 });
    expect(await cost(keys.filter((_, index) => index % 150 === 0))).toEqual({ ranges: 1, reads: 9 });
    expect(await cost([])).toEqual({ ranges: 0, reads: 0 });
  });

  test("a commit is one request, or three however many of its deletes find no row", async () => {
    const { proxy, store } = await open();
    const keys = numberedKeys("job|", 99);
    await fill(store, keys.slice(40, 45));
    expect(proxy.count()).toBe(1);
    await store.commit([put("result"), ...keys.map(remove)]);
    expect(proxy.count()).toBe(1 + 3);
    expect(await store.scan({ prefix: "" })).toMatchObject([{ key: "result" }]);
  });
});

describe("faults", () => {
  test("short and empty pages do not end a range", async () => {
    const { proxy, store } = await open();
    const keys = numberedKeys("k", 30);
    await fill(store, keys);
    for (const rows of [0, 7, 0, 1]) proxy.inject({ kind: "shortPage", rows }, { on: "range" });
    expect((await store.scan({ prefix: "k", limit: 20 })).map(({ key }) => key)).toEqual(keys.slice(0, 20));
    expect(proxy.count("range")).toBe(5);
    for (const rows of [0, 3]) proxy.inject({ kind: "shortPage", rows }, { on: "range" });
    expect((await store.getMany(keys)).size).toBe(30);
  });

  test("a commit whose reply is lost succeeds, with ETags that work", async () => {
    const { proxy, store } = await open();
    proxy.inject({ kind: "dropReply" }, { on: "write" });
    const etags = await store.commit(["a1", "a2", "a3"].map((key) => ({ kind: "create", key, value: 1 })));
    expect(proxy.count("write")).toBe(1);
    await store.commit([...etags].map(([key, etag]) => ({ kind: "replace", key, value: 2, etag })));
    expect((await store.scan({ prefix: "a" })).map(({ value }) => value)).toEqual([2, 2, 2]);
  });

  test("a commit whose reply is lost does not undo a newer write, nor learn its ETag", async () => {
    const { proxy, store, other } = await open();
    proxy.inject({ kind: "dropReply", meanwhile: () => other.commit([put("a", "newer")]) }, { on: "write" });
    const etag = (await store.commit([put("a", "older"), put("b")])).get("a")!;
    await expect(store.commit([{ kind: "replace", key: "a", value: "older", etag }])).rejects.toMatchObject({
      code: "StoreConflict",
    });
    expect((await store.get("a"))?.value).toBe("newer");
  });

  test("a commit whose fate cannot be told is an outage, never a conflict", async () => {
    const { proxy, store, other } = await open();
    proxy.inject({ kind: "dropReply", meanwhile: () => other.commit([put("a", "newer")]) }, { on: "write" });
    await expect(store.commit([{ kind: "create", key: "a", value: "older" }])).rejects.toMatchObject(unavailable);
    proxy.inject({ kind: "dropRequest" }, { on: "write" });
    await expect(store.commit([put("a", "lost")])).rejects.toMatchObject(unavailable);
    expect((await store.get("a"))?.value).toBe("newer");
  });

  test("brief throttling is ridden out, and lasting throttling is an outage", async () => {
    const { proxy, store, other } = await open();
    proxy.inject({ kind: "throttle" }, { times: 2 });
    await store.commit([put("a")]);
    proxy.inject({ kind: "throttle" });
    proxy.inject({ kind: "dropReply" });
    expect(await store.get("a")).toMatchObject({ value: "a" });
    proxy.inject({ kind: "throttle" }, { times: Infinity });
    await expect(store.commit([put("b")])).rejects.toMatchObject(unavailable);
    await expect(store.get("a")).rejects.toMatchObject(unavailable);
    expect(await other.get("b")).toBeUndefined();
  });

  test("a service that never answers is an outage", async () => {
    const { proxy, store } = await open({ timeoutMs: 1000 });
    proxy.inject({ kind: "hang" }, { times: Infinity });
    const calls = [store.get("a"), store.scan({ prefix: "a" }), store.commit([put("a")])];
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(unavailable)));
  });

  test("a table that has been deleted is an outage, not an empty store", async () => {
    const { account, store } = await open();
    const options = { allowInsecureConnection: true };
    await TableClient.fromConnectionString(account.connectionString, TABLE_NAME, options).deleteTable();
    await expect(store.get("a")).rejects.toMatchObject(unavailable);
    await expect(store.scan({ prefix: "a" })).rejects.toMatchObject(unavailable);
  });
});

describe("the setting", () => {
  test("an endpoint is reached with the service's identity", async () => {
    const secure = await startAzurite({ tls: inject("tls") });
    onTestFinished(() => secure.stop());
    const claims = { aud: "https://storage.azure.com", iss: "https://sts.windows.net/tenant/" };
    const token = new UnsecuredJWT(claims).setIssuedAt().setNotBefore("-1m").setExpirationTime("1h").encode();
    const credential = () => ({ getToken: async () => ({ token, expiresOnTimestamp: Date.now() + 3_600_000 }) });
    const store = await openTableStore(systemRuntime(), { target: ` ${secure.endpoint}/\n`, credential });
    await store.commit([put("a")]);
    expect(await store.scan({ prefix: "" })).toMatchObject([{ key: "a", value: "a" }]);
  });

  test("a wrong key is reported with its remedy, and is not quoted", async () => {
    const target = azurite.connectionString.replace(/AccountKey=[^;]+/, "AccountKey=d3JvbmdrZXk=");
    const error = await openTableStore(systemRuntime(), { target, credential: noCredential }).catch((error) => error);
    expect(error.message).toContain("Check the key in FLEETSYNC_TABLES");
    expect(error.message).not.toContain("d3JvbmdrZXk");
  });

  test.each(["", "tables", "AccountName=a;AccountKey=hunter2"])("%j is refused by name", async (target) => {
    const error = await openTableStore(systemRuntime(), { target, credential: noCredential }).catch((error) => error);
    expect(error).toMatchObject({ code: "InvalidSetting", target: "FLEETSYNC_TABLES" });
    expect(error.message).not.toContain("hunter2");
  });

  test("plain http is for loopback only", () => {
    const check = (url: string) => checkTransport("SETTING", new URL(url));
    expect(check("http://127.0.0.1:1/a")).toEqual({ allowInsecureConnection: true });
    expect(check("https://tables.example")).toEqual({ allowInsecureConnection: false });
    expect(() => check("http://127.0.0.1.example")).toThrow("must use https");
  });
});
