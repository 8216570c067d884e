import { execFile } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { openFileKeyring } from "../../shared/backends/sqlite/keyring.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { put, temporaryFile } from "./support.ts";

/** Runs a script in a process of its own, and gives what it printed. */
async function inProcess(script: string, { shellPrefix = "" } = {}) {
  const from = (name: string) => JSON.stringify(new URL(`../../shared/backends/sqlite/${name}`, import.meta.url));
  const source = `import { openSqliteStore } from ${from("store.ts")};
    import { systemRuntime } from ${from("../../runtime/system.ts")};
    import { openFileKeyring } from ${from("keyring.ts")}; ${script}`;
  const node = [process.execPath, "--import", "tsx", "--input-type=module", "--eval", source];
  return (await promisify(execFile)("sh", ["-c", `${shellPrefix} exec "$@"`, "sh", ...node])).stdout.trim();
}

describe("the store's file", () => {
  test("it and its journal are private, and it outlives the store", async () => {
    const file = temporaryFile("new/store.db");
    const store = openSqliteStore(systemRuntime(), file);
    await store.commit([put("a")]);
    const modes = readdirSync(dirname(file)).map((name) => statSync(join(dirname(file), name)).mode & 0o777);
    expect(modes).toEqual([0o600, 0o600, 0o600]);
    await store.close();
    await expect(store.get("a")).rejects.toMatchObject({ code: "StoreUnavailable" });
    expect(await openSqliteStore(systemRuntime(), file).get("a")).toMatchObject({ value: "a" });
  });

  test("a newer format and a foreign file are refused, and left as they are", () => {
    const [newer, foreign] = [temporaryFile("newer.db"), temporaryFile("notes.txt")];
    new Database(newer).exec("PRAGMA user_version = 2");
    writeFileSync(foreign, "Not a database. ".repeat(100));
    const before = [readFileSync(newer), readFileSync(foreign)];
    expect(() => openSqliteStore(systemRuntime(), newer)).toThrow(/has format 2.*Upgrade fleetsync/);
    expect(() => openSqliteStore(systemRuntime(), foreign)).toThrow(/notes\.txt.*is not fleetsync's/);
    expect([readFileSync(newer), readFileSync(foreign)]).toEqual(before);
  });

  test("processes that start together agree on one key, and lose no update", async () => {
    const [file, keyFile] = [temporaryFile("store.db"), temporaryFile("sealing.key")];
    const script = `
      await new Promise((resolve) => setTimeout(resolve, ${Date.now() + 1500} - Date.now()));
      console.log((await openFileKeyring(systemRuntime(), ${JSON.stringify(keyFile)}).current()).id);
      const store = openSqliteStore(systemRuntime(), ${JSON.stringify(file)});
      for (let done = 0; done < 50; ) {
        const row = await store.get("n");
        const write = { kind: row ? "replace" : "create", key: "n", value: (row?.value ?? 0) + 1, etag: row?.etag };
        await store.commit([write]).then(() => done++, (error) => { if (error.code !== "StoreConflict") throw error; });
      }`;
    const ids = await Promise.all([1, 2, 3].map(() => inProcess(script)));
    expect(new Set(ids)).toEqual(new Set([(await openFileKeyring(systemRuntime(), keyFile).current()).id]));
    expect((await openSqliteStore(systemRuntime(), file).get("n"))?.value).toBe(150);
  });

  test("when the file cannot grow, writes are refused, reads go on, and nothing accepted is lost", async () => {
    const file = temporaryFile("store.db");
    const script = `
      const store = openSqliteStore(systemRuntime(), ${JSON.stringify(file)});
      let accepted = 0, code;
      while (!code) {
        const writes = ["a", "b"].map((kind) => ({ kind: "put", key: kind + accepted, value: "x".repeat(100000) }));
        await store.commit(writes).then(() => accepted++, (error) => (code = error.code));
      }
      console.log(JSON.stringify({ accepted, code, readable: (await store.scan({ prefix: "" })).length }));`;
    const report = JSON.parse(await inProcess(script, { shellPrefix: "trap '' XFSZ; ulimit -f 4096;" }));
    expect(report.accepted).toBeGreaterThan(0);
    expect(report).toMatchObject({ code: "StoreUnavailable", readable: report.accepted * 2 });
    const store = openSqliteStore(systemRuntime(), file);
    await store.commit([put("c")]);
    expect(await store.scan({ prefix: "" })).toHaveLength(report.accepted * 2 + 1);
  });
});

describe("the key file", () => {
  const [first, second] = ["a".repeat(32), "b".repeat(40)];

  test("it is made private, and an appended line becomes current while the old key still opens", async () => {
    const file = temporaryFile("sealing.key");
    const running = openFileKeyring(systemRuntime(), file);
    const old = await running.current();
    expect(statSync(file).mode & 0o777).toBe(0o600);
    appendFileSync(file, `${second}\n`);
    const restarted = openFileKeyring(systemRuntime(), file);
    const current = await restarted.current();
    expect(current.secret).toBe(second);
    expect(await restarted.byId(old.id)).toEqual(old);
    expect(await running.byId(current.id)).toEqual(current);
    await expect(restarted.byId("0123")).rejects.toMatchObject({ code: "SealingKeyUnavailable" });
  });

  test.each(["utf8", "utf16le"] as const)("a BOM, CRLF and blank lines change nothing in %s", async (encoding) => {
    const [clean, untidy] = [temporaryFile("clean"), temporaryFile("untidy")];
    writeFileSync(clean, first);
    writeFileSync(untidy, `\uFEFF${first}\r\n\r\n${second} \r\n\r\n`, encoding);
    const key = await openFileKeyring(systemRuntime(), clean).current();
    expect(await openFileKeyring(systemRuntime(), untidy).byId(key.id)).toEqual(key);
    expect((await openFileKeyring(systemRuntime(), untidy).current()).secret).toBe(second);
  });

  test("bytes that are not clean text keep giving the same key", async () => {
    const file = temporaryFile("sealing.key");
    writeFileSync(file, Buffer.concat([Buffer.from(`\uFEFF${first}`, "utf16le"), Buffer.from("\n")]));
    expect((await openFileKeyring(systemRuntime(), file).current()).secret).toBe(`${first}\uFFFD`);
  });

  test("a short key is refused by file and line without being quoted, and an empty file is not replaced", () => {
    const file = temporaryFile("sealing.key");
    writeFileSync(file, `${first}\n\nhunter2\n`);
    expect(() => openFileKeyring(systemRuntime(), file)).toThrow(/^(?!.*hunter2).*sealing\.key.*line 3/);
    writeFileSync(file, "\n");
    expect(() => openFileKeyring(systemRuntime(), file)).toThrow("holds no key");
  });
});
