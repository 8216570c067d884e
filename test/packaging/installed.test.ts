import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { startServe } from "../../sandbox/service.ts";

const run = promisify(execFile);
const { scripts, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
let home: string;
let packed: string[];
const bin = () => join(home, "fleetsync");

/** Packs this run's build, and unpacks it outside the checkout beside its production dependencies alone. */
beforeAll(async () => {
  const { path, remove } = await createScratchDirectory("fleetsync-installed");
  home = path;
  const source = join(home, "source");
  cpSync(dirname(inject("built").functions), join(source, "dist"), { recursive: true });
  for (const file of ["host.json", "LICENSE", ".gitignore"]) cpSync(file, join(source, file));
  // With no scripts, since `prepare` would install and build.
  writeFileSync(join(source, "package.json"), JSON.stringify(manifest));
  const npmArgs = ["pack", source, "--offline", "--no-update-notifier", "--cache", join(home, "cache")];
  const tarball = (await run("npm", npmArgs, { cwd: home })).stdout.trim();
  await run("tar", ["-xzf", tarball], { cwd: home });
  packed = readdirSync(join(home, "package"), { recursive: true, encoding: "utf8" });
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(home, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve("node_modules", name), link);
  }
  symlinkSync(join(home, "package", manifest.bin.fleetsync), bin());
  return remove;
});

test("the package holds its bin and its main, and imports only what it declares", () => {
  expect(packed).toEqual(expect.arrayContaining([manifest.bin.fleetsync, manifest.main, "host.json"]));
  expect(packed.filter((file) => file.includes("functions-app"))).toEqual([]);
  const code = packed.filter((file) => file.endsWith(".js")).map((file) => readFileSync(join(home, "package", file)));
  const imports = code.join("\n").matchAll(/(?:^import [^"]*|\bimport\()"(?!\.|node:)((?:@[^/]+\/)?[^/"]+)/gm);
  const imported = [...new Set([...imports].map(([, name]) => name))];
  expect(imported).toContain("libsql");
  expect(imported.filter((name) => !(name in manifest.dependencies) && !isBuiltin(name))).toEqual([]);
});

test("its serve answers", async () => {
  const service = await startServe({ bin: bin(), data: join(home, "data"), env: process.env });
  onTestFinished(() => service.stop());
  expect((await fetch(`${service.url}/healthz`)).status).toBe(200);
});

test("its sandbox --once runs the main job, and exits", async () => {
  const { stdout } = await run(bin(), ["sandbox", "--once"], { cwd: home });
  expect(stdout.match(/has the new value after \d+ ms/g)).toHaveLength(3);
  expect(stdout).toMatch(/prod +never saw it[^]*It worked/);
}, 300_000);
