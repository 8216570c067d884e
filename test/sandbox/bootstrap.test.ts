import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";

const lockWith = (version: string) => JSON.stringify({ packages: { "": {}, "node_modules/a": { version } } });

/** A project whose npm only notes what it was asked, and fails if `failing` names that. */
async function setUp() {
  const { path, remove } = await createScratchDirectory("fleetsync-bootstrap");
  onTestFinished(remove);
  function write(file: string, text: string) {
    mkdirSync(dirname(join(path, file)), { recursive: true });
    writeFileSync(join(path, file), text, { mode: 0o755 });
  }
  cpSync("scripts/bootstrap.mjs", join(path, "scripts/bootstrap.mjs"));
  write("bin/npm", '#!/bin/sh\necho "$1" >> calls; test "$1" != "$FAILING"');
  write("package-lock.json", lockWith("1.0.0"));
  write("shared/a.ts", "");
  function run(failing = "") {
    write("calls", "");
    const env = { PATH: join(path, "bin") + delimiter + process.env.PATH, FAILING: failing };
    const { status } = spawnSync(process.execPath, [join(path, "scripts/bootstrap.mjs")], { env });
    return [status, ...readFileSync(join(path, "calls"), "utf8").split("\n").filter(Boolean)];
  }
  return { run, write, erase: (file: string) => rmSync(join(path, file), { recursive: true }) };
}

test("it installs and builds only what is missing or stale", async () => {
  const { run, write, erase } = await setUp();
  expect(run()).toEqual([0, "ci", "run"]);
  expect(run()).toEqual([0]);
  write("shared/a.ts", "changed");
  expect(run()).toEqual([0, "run"]);
  erase("dist");
  expect(run()).toEqual([0, "run"]);
  write("package-lock.json", lockWith("2.0.0"));
  expect(run()).toEqual([0, "ci", "run"]);
});

test("a step that failed stops the run, and is tried again", async () => {
  const { run } = await setUp();
  expect(run("ci")).toEqual([1, "ci"]);
  expect(run("run")).toEqual([1, "ci", "run"]);
  expect(run()).toEqual([0, "run"]);
});

test("a person's own install is kept while it matches the lock file", async () => {
  const { run, write } = await setUp();
  write("node_modules/.package-lock.json", lockWith("1.0.0"));
  expect(run()).toEqual([0, "run"]);
  write("package-lock.json", lockWith("2.0.0"));
  expect(run()).toEqual([0, "ci", "run"]);
});
