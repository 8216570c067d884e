import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ESLint } from "eslint";
import tseslint from "typescript-eslint";
import { describe, expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import config from "../../eslint.config.js";

const CIRCLES = "fleetsync/import-circles";

/** The project's own configuration, without the rules that would need the whole program's types. */
function linter(circles: unknown, cwd?: string) {
  const overrideConfig: any = [...config, tseslint.configs.disableTypeChecked, { rules: { [CIRCLES]: circles } }];
  return new ESLint({ cwd, overrideConfigFile: true, overrideConfig });
}

const eslint = linter("off");

async function breaks(rule: RegExp, filePath: string, text: string) {
  const [{ messages, fatalErrorCount }] = await eslint.lintText(text, { filePath });
  expect(fatalErrorCount).toBe(0);
  return messages.some(({ ruleId }) => rule.test(ruleId ?? ""));
}

const isRefused = (file: string, text: string) => breaks(/^fleetsync\/import-directions$/, file, text);
const isRestricted = (file: string, text: string) => breaks(/^no-restricted-/, file, text);

const GIVEN_CLIENTS = ["resources", "rollout", "delivery", "clusters", "framework"];

describe("directions", () => {
  const MAY_IMPORT = {
    api: ["engine", "runtime", "common"],
    resources: ["rollout", "delivery", "clusters", "framework", "engine", "providers", "runtime", "common"],
    rollout: ["framework", "engine", "runtime", "common"],
    delivery: ["clusters", "framework", "engine", "providers", "runtime", "common"],
    clusters: ["framework", "engine", "providers", "runtime", "common"],
    framework: ["engine", "providers", "runtime", "common"],
    backends: ["engine", "providers", "runtime", "common"],
    engine: ["runtime", "common"],
    providers: ["runtime", "common"],
    runtime: ["common"],
    common: [],
  };

  test.each(Object.entries(MAY_IMPORT))("of the other layers, %s may import only %j", async (layer, expected) => {
    const allowed: string[] = [];
    for (const other of Object.keys(MAY_IMPORT).filter((each) => each !== layer)) {
      if (!(await isRefused(`shared/${layer}/a.ts`, `import "../${other}/index.ts";`))) allowed.push(other);
    }
    expect(allowed).toEqual(expected);
  });

  test.each([
    ["shared/engine/a.ts", 'await import("../api/app.ts");'],
    ["shared/engine/a.ts", "await import(`../api/app.ts`);"],
    ["shared/engine/a.ts", 'export * from "../api/app.ts";'],
    ["shared/engine/a.ts", 'export type { Api } from "../api/app.ts";'],
    ["shared/engine/a.ts", 'export type Api = import("../api/app.ts").Api;'],
    ["shared/engine/a.ts", 'import "../../shared/api/app.ts";'],
    ["shared/resources/flux/a.ts", 'import "../../service.ts";'],
    ["shared/resources/a.ts", 'import "../settings.ts";'],
    ["shared/settings.ts", 'import "./service.ts";'],
    ["shared/service.ts", 'import "../cli/sandbox.ts";'],
    ["shared/unheard-of/a.ts", "export {};"],
    ["functions/a.ts", 'import "../sandbox/system/tls.ts";'],
    ["functions/a.ts", 'import "../shared/resources/index.ts";'],
    ["sandbox/a.ts", 'import "../cli/sandbox.ts";'],
    ["cli/a.ts", 'import "../test/support/world.ts";'],
    ["web/a.tsx", 'import "../shared/engine/engine.ts";'],
    ["shared/api/a.ts", 'import type { Engine } from "../engine/engine.ts";'],
    ["shared/service.ts", 'import "./engine/store/keys.ts";'],
    ["cli/a.ts", 'import "../shared/engine/engine.ts";'],
    ["scripts/a.ts", 'import "../shared/engine/engine.ts";'],
    ["shared/service.ts", 'import "./runtime/system.ts";'],
    ["shared/engine/a.ts", 'import "../runtime/system.js";'],
    ["shared/runtime/a.ts", 'import "./system.ts";'],
  ])("%s is refused: %s", async (file, text) => {
    expect(await isRefused(file, text)).toBe(true);
  });

  test.each([
    ["shared/service.ts", 'import "./settings.ts"; import "./providers/connect.ts"; import "./engine/index.ts";'],
    ["shared/settings.ts", 'import "./resources/index.ts"; import "./providers/entra/identities.ts";'],
    ["shared/engine/work/a.ts", 'import "../store/keys.ts";'],
    ["shared/backends/a.ts", 'import "../providers/key-vault/vaults.ts";'],
    ["shared/delivery/a.ts", 'import "../providers/kubernetes/api.ts"; import "../providers/net/transport.ts";'],
    ["test/a.ts", 'import "../shared/engine/store/keys.ts";'],
    ...["cli", "functions", "sandbox", "scripts", "test"].map((host) => [
      `${host}/a.ts`,
      'import "../shared/runtime/system.ts";',
    ]),
  ])("%s is allowed: %s", async (file, text) => {
    expect(await isRefused(file, text)).toBe(false);
  });
});

describe("clients", () => {
  test.each([
    "connect.ts",
    "real-network.ts",
    "aks/client.ts",
    "kubernetes/client.ts",
    "nomad/client.ts",
    "key-vault/vaults.ts",
    "key-vault/sdk.ts",
    "entra/identities.ts",
    "aks/arm-transport.ts",
    "net/socket-transport.ts",
    "net/cluster-http.ts",
  ])("a resource type's code may not import providers/%s", async (file) => {
    for (const layer of GIVEN_CLIENTS) {
      expect(await isRefused(`shared/${layer}/a.ts`, `import "../providers/${file}";`), layer).toBe(true);
    }
  });

  test.each([
    'import { Pool } from "undici";',
    'import { SecretClient } from "@azure/keyvault-secrets";',
    'await import("@azure/keyvault-keys");',
    'import { request } from "node:http";',
    'import { request } from "https";',
    'export { connect } from "node:net";',
    "await fetch(url);",
  ])("only providers and backends may: %s", async (text) => {
    for (const layer of GIVEN_CLIENTS) expect(await isRestricted(`shared/${layer}/a.ts`, text), layer).toBe(true);
    expect(await isRestricted("shared/providers/a.ts", text)).toBe(false);
    expect(await isRestricted("shared/backends/a.ts", text)).toBe(false);
  });
});

describe("the ambient", () => {
  test.each([
    "Date.now();",
    "const { now } = Date;",
    "new Date();",
    "Date();",
    "performance.now();",
    "process.hrtime.bigint();",
    "process.uptime();",
    "process.pid;",
    "process.env.HOME;",
    "process.nextTick(run);",
    'import { env } from "node:process";',
    ...["Timeout", "Interval", "Immediate"].flatMap((kind) => [`set${kind}(run);`, `clear${kind}(timer);`]),
    'import { setTimeout } from "node:timers";',
    'import { setTimeout as sleep } from "node:timers/promises";',
    'await import("node:timers/promises");',
    'import { performance } from "node:perf_hooks";',
    "AbortSignal.timeout(1);",
    "Math.random();",
    'import { randomUUID } from "node:crypto";',
    'import { randomBytes as bytes } from "crypto";',
    'import { generateKeyPairSync } from "node:crypto";',
    'import all from "node:crypto";',
    'import * as all from "node:crypto";',
    "crypto.randomUUID();",
    "globalThis.setTimeout(run);",
    "globalThis.Date.now();",
    "global.process.env;",
    'import { LRUCache } from "lru-cache"; export const cache = new LRUCache({ max: 1, ttl: 1 });',
    'import { LRUCache } from "lru-cache"; cache.set(key, value, { ttl });',
  ])("only hosts and the system's runtime may: %s", async (text) => {
    for (const file of ["shared/service.ts", "shared/runtime/a.ts", "shared/engine/a.ts", "shared/delivery/a.ts"]) {
      expect(await isRestricted(file, text), file).toBe(true);
    }
    expect(await isRestricted("shared/runtime/system.ts", text)).toBe(false);
    expect(await isRestricted("cli/a.ts", text)).toBe(false);
  });

  test.each([
    "new Date(runtime.nowMs()); Date.parse(text); Math.floor(runtime.random());",
    'import { createHash, type KeyObject } from "node:crypto";',
    'import { LRUCache } from "lru-cache"; new LRUCache({ max: 1 });',
    "const token = { ttl: 1 };",
    "function read(fetch: () => void) { fetch(); }",
    "process.platform; AbortSignal.any(signals);",
  ])("anyone may: %s", async (text) => {
    expect(await isRestricted("shared/delivery/a.ts", text)).toBe(false);
  });
});

describe("circles", () => {
  async function circlesIn(files: Record<string, string>) {
    const { path: root, remove } = await createScratchDirectory("fleetsync-circles");
    onTestFinished(remove);
    for (const [file, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, file)), { recursive: true });
      writeFileSync(join(root, file), text);
    }
    const messages = (await linter(["error", { root }], root).lintFiles(".")).flatMap((result) => result.messages);
    expect(messages.filter(({ fatal }) => fatal)).toEqual([]);
    return messages.filter(({ ruleId }) => ruleId === CIRCLES).map(({ message }) => message);
  }

  test.each(["cli/a.ts", "functions/a.ts", "sandbox/a.ts", "scripts/a.mjs", "shared/api/a.ts", "web/a.tsx"])(
    "are looked for from %s",
    async (file) => {
      const { rules } = await new ESLint().calculateConfigForFile(file);
      expect(rules[CIRCLES]).toEqual([2, { root: process.cwd() }]);
    },
  );

  test.each([
    'import "./a.ts";',
    'import "./a.js";',
    'import type { A } from "./a.ts";',
    'export { a } from "./a.ts";',
    'export * as a from "./a.ts";',
    'export const load = () => import("./a.ts");',
    'export type A = import("./a.ts").A;',
  ])("of files are found and named through: %s", async (text) => {
    const found = await circlesIn({ "cli/a.ts": 'import "./b.ts";', "cli/b.ts": 'import "./c.ts";', "cli/c.ts": text });
    expect(found).toHaveLength(3);
    expect(found[0]).toBe(
      "A circle of files, cli/a.ts -> cli/b.ts -> cli/c.ts -> cli/a.ts: " +
        "cli/a.ts imports cli/b.ts; cli/b.ts imports cli/c.ts; cli/c.ts imports cli/a.ts.",
    );
  });

  test("of folders are found where no files form one, however deep the files lie", async () => {
    const found = await circlesIn({
      "web/x/deep/a.tsx": 'import "../../y/b.ts";',
      "web/y/c.ts": 'import type { D } from "../x/d.ts";',
    });
    expect(found).toHaveLength(2);
    expect(found[0]).toBe(
      "A circle of folders, web/x/ -> web/y/ -> web/x/: web/x/deep/a.tsx imports web/y/b.ts; web/y/c.ts imports web/x/d.ts.",
    );
  });

  test("may run through a folder's own files", async () => {
    const found = await circlesIn({ "cli/a.ts": 'import "./x/b.ts";', "cli/x/b.ts": 'import "../c.ts";' });
    expect(found[0]).toContain("A circle of folders, cli/* -> cli/x/ -> cli/*");
  });

  test("are not seen in two ways to one file, in comments or in strings", async () => {
    const found = await circlesIn({
      "cli/a.ts": 'import "./x/b.ts"; import "./y/c.ts"; import "./e.ts";',
      "cli/x/b.ts": 'import "../y/c.ts";',
      "cli/y/c.ts": 'import "./d.ts"; // import "../a.ts";',
      "cli/y/d.ts": "export const text = `import '../a.ts';`;",
    });
    expect(found).toEqual([]);
  });
});
