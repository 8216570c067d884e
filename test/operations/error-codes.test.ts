import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  COMMAND_LINE_CODES,
  ERROR_CODES,
  INVENTORY_REASONS,
  isErrorCode,
  SANDBOX_CODES,
} from "../../shared/common/error-codes.ts";

/** The quoted words of some folders' source, but for those that an error is only compared with. */
function givenUnder(...folders: string[]): Set<string> {
  const source = folders
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith(".ts") && !file.endsWith("error-codes.ts"))
    .map((file) => readFileSync(file, "utf8"))
    .join("\n")
    .replace(/hasCode\([^)]*\)|[!=]== "\w+"|ErrorCode\[\] = \[[^\]]*\]/g, "");
  return new Set([...source.matchAll(/"(\w+)"/g)].map(([, word]) => word));
}

const notOfTheService = [...COMMAND_LINE_CODES, ...SANDBOX_CODES];

test.each([
  ["the service", ERROR_CODES.filter((code) => !notOfTheService.includes(code)), ["shared", "functions", "cli/serve"]],
  ["the inventory", INVENTORY_REASONS, ["shared"]],
  ["the command line", COMMAND_LINE_CODES, ["cli"]],
  ["the sandbox", SANDBOX_CODES, ["sandbox"]],
])("%s gives every code that the catalogue lists for it", (_, codes, folders) => {
  const given = givenUnder(...folders);
  expect(codes.filter((code) => !given.has(code))).toEqual([]);
});

test("the service gives no code that is listed as another's, and so is missing from the runbook", () => {
  const given = givenUnder("shared", "functions", "cli/serve");
  expect(notOfTheService.filter((code) => given.has(code))).toEqual([]);
});

test("each code is in one area", () => {
  expect(ERROR_CODES.filter((code, index) => ERROR_CODES.indexOf(code) !== index)).toEqual([]);
});

test("a code from a newer release is told from a listed one", () => {
  expect(["ClusterUnreachable", "ClusterOnFire", "Deleting"].map(isErrorCode)).toEqual([true, false, false]);
});
