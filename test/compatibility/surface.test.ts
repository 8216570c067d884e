import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, inject, test } from "vitest";
import { resourceTypes } from "../../shared/resources/index.ts";
import { Environment } from "../../shared/settings.ts";
import { useWorld } from "../support/use-world.ts";

const RELEASED = "test/fixtures/compatibility/surface.txt";
const world = useWorld();

function fields(path: string, schema: any): string[] {
  if (typeof schema !== "object" || !schema) return [];
  const named = Object.entries(schema.properties ?? {}).flatMap(([name, child]) => [
    `${path}.${name}`,
    ...fields(`${path}.${name}`, child),
  ]);
  const values = (schema.enum ?? []).map((value: unknown) => `${path} = ${String(value)}`);
  const alternatives = [schema.allOf, schema.anyOf, schema.oneOf].flat().flatMap((each) => fields(path, each));
  return [
    ...named,
    ...values,
    ...alternatives,
    ...fields(`${path}[]`, schema.items),
    ...fields(`${path}.*`, schema.additionalProperties),
  ];
}

function flags(command: string[]): string[] {
  const help = execFileSync(process.execPath, [inject("built").bin, ...command, "--help"]).toString();
  // For a word that is no command, the help is its parent's.
  if (!help.startsWith(["Usage: fleetsync", ...command].join(" "))) return [];
  const own = [...help.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)/gm)].flatMap(([, ...names]) => names.filter(Boolean));
  // `help` is the last of the commands, where there are any.
  const listed = help.slice(0, help.lastIndexOf("help [command]") + 1);
  const below = [...listed.matchAll(/^ {2}([a-z][\w-]*)/gm)].map(([, name]) => name).filter((name) => name !== "help");
  return [...own.map((flag) => [...command, flag].join(" ")), ...below.flatMap((name) => flags([...command, name]))];
}

function eventTypes() {
  const files = readdirSync("shared/resources", { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".ts"),
  );
  const source = files.map((file) => readFileSync(`shared/resources/${file}`, "utf8")).join();
  const found = source.matchAll(/"(FleetSync\.Secret\.\w+)"|rolloutEvent\(\s*"(\w+)"/g);
  return [...found].map(([, whole, ofRollout]) => whole ?? `FleetSync.Rollout.${ofRollout}`);
}

test("no released route, field, flag, setting or event type has gone", async () => {
  const { paths, components } = await world.api.get("/openapi.json");
  const groups = {
    route: Object.entries<object>(paths).flatMap(([path, item]) =>
      Object.keys(item)
        .filter((key) => key !== "parameters")
        .map((method) => `${method.toUpperCase()} ${path}`),
    ),
    version: resourceTypes.flatMap(({ type, apiVersions }) =>
      Object.keys(apiVersions).map((version) => `${type} ${version}`),
    ),
    field: Object.entries(components.schemas).flatMap(([name, schema]) => fields(name, schema)),
    flag: flags([]),
    setting: Object.keys(Environment.shape),
    event: eventTypes(),
  };
  const present = new Set(Object.entries(groups).flatMap(([kind, lines]) => lines.map((line) => `${kind} ${line}`)));
  const released = readFileSync(RELEASED, "utf8").split("\n").filter(Boolean);
  // Recording only ever adds lines.
  if (process.env.FLEETSYNC_TEST_RECORD)
    writeFileSync(RELEASED, `${[...new Set([...released, ...present])].sort().join("\n")}\n`);
  expect(released.length).toBeGreaterThan(0);
  expect(released.filter((line) => !present.has(line))).toEqual([]);
});
