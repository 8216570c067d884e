import { ESLint } from "eslint";
import tseslint from "typescript-eslint";
import { expect, test } from "vitest";

// The project's own configuration, without the rules that would need the whole program's types.
const eslint = new ESLint({ overrideConfig: tseslint.configs.disableTypeChecked });

async function isRefused(filePath: string, text: string) {
  const [{ messages, fatalErrorCount }] = await eslint.lintText(text, { filePath });
  expect(fatalErrorCount).toBe(0);
  return messages.some(({ ruleId }) => ruleId === "fleetsync/import-directions");
}

const LAYERS = ["common", "engine", "api", "resources", "providers", "backends"];

test.each([
  ["common", []],
  ["engine", ["common"]],
  ["providers", ["common"]],
  ["api", ["common", "engine"]],
  ["resources", ["common", "engine", "providers"]],
  ["backends", ["common", "engine", "providers"]],
])("of the other layers, %s may import only %j", async (layer, expected) => {
  const allowed: string[] = [];
  for (const other of LAYERS.filter((each) => each !== layer)) {
    if (!(await isRefused(`shared/${layer}/a.ts`, `import "../${other}/b.ts";`))) allowed.push(other);
  }
  expect(allowed).toEqual(expected);
});

test.each([
  ["shared/engine/a.ts", 'await import("../api/app.ts");'],
  ["shared/engine/a.ts", 'export * from "../api/app.ts";'],
  ["shared/engine/a.ts", 'export type { Api } from "../api/app.ts";'],
  ["shared/engine/a.ts", 'export type Api = import("../api/app.ts").Api;'],
  ["shared/engine/a.ts", 'import "../../shared/api/app.ts";'],
  ["shared/resources/flux/a.ts", 'import "../../service.ts";'],
  ["shared/service.ts", 'import "../cli/sandbox.ts";'],
  ["functions/a.ts", 'import "../sandbox/system/tls.ts";'],
  ["functions/a.ts", 'import "../shared/resources/index.ts";'],
  ["sandbox/a.ts", 'import "../cli/sandbox.ts";'],
  ["cli/a.ts", 'import "../test/support/world.ts";'],
  ["web/a.tsx", 'import "../shared/engine/engine.ts";'],
])("%s is refused: %s", async (file, text) => {
  expect(await isRefused(file, text)).toBe(true);
});
