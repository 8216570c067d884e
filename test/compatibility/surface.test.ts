import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, inject, test } from "vitest";
import { manifestSchema } from "../../cli/manifests/schema.ts";
import { ERROR_CODES, INVENTORY_REASONS, SANDBOX_CODES } from "../../shared/common/error-codes.ts";
import { WARNING_CODES } from "../../shared/common/warnings.ts";
import { recordOperations } from "../../shared/engine/store/operations.ts";
import { resourceTypes } from "../../shared/resources/index.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { Environment } from "../../shared/settings.ts";
import { ids } from "../support/sites.ts";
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

/** The first group of each match in a folder's source. */
function inSource(folder: string, pattern: RegExp) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
  const source = files.map((file) => readFileSync(`${folder}/${file}`, "utf8")).join();
  return [...source.matchAll(pattern)].map(([, found]) => found);
}

function eventTypes() {
  const endings = ["Write", "Delete", "Action"].flatMap((kind) =>
    ["Succeeded", "Failed", "Canceled"].map((status) => ({ id: "", resourceId: "", kind, status }) as any),
  );
  return [
    ...recordOperations(systemRuntime(), ...endings).events.map(({ type }) => type),
    ...inSource("shared", /"(FleetSync\.Secret\.\w+)"/g),
    ...inSource("shared", /rolloutEvent\(\s*"(\w+)"/g).map((name) => `FleetSync.Rollout.${name}`),
  ];
}

/** The routes that the OpenAPI document leaves out count as present when they answer. */
async function unlistedRoutes() {
  const { api, subscription, group } = world;
  const reply = await api.call("PUT", ids.cluster(group, "a"), { location: "westeurope" });
  const { name } = await api.ended(reply);
  const statusUrl = reply.headers.get("azure-asyncoperation")!;
  const routes: [method: string, name: string, path?: string][] = [
    ["GET", "/openapi.json"],
    ["GET", "/ui/"],
    ["OPTIONS", "/events"],
    ["GET", "/providers"],
    ["GET", "/doctor/checks"],
    ["POST", "/doctor/probes"],
    ["GET", "/doctor/probes/{id}", `/doctor/probes/${subscription.split("/")[2]}`],
    ["GET", "/providers/{namespace}/operations", "/providers/Microsoft.Kubernetes/operations"],
    ["GET", "{subscription}", subscription],
    ["GET", "{subscription}/resources", `${subscription}/resources`],
    ["GET", "{operationResult}", statusUrl.replace("operationStatuses", "operationResults")],
    ["GET", "{group}", group],
    ["PUT", "{group}", group],
    ["HEAD", "{group}", group],
    ["GET", "{group}/resources", `${group}/resources`],
    ["HEAD", "{resource}", ids.cluster(group, "a")],
    ["GET", "{resource}/operations/{operationId}", `${ids.cluster(group, "a")}/operations/${name}`],
  ];
  const headers = { "webhook-request-origin": "eventgrid" };
  const replies = await Promise.all(
    routes.map(([method, name, path = name]) => api.call(method, path, undefined, { headers })),
  );
  return routes.filter((_, index) => replies[index].status < 300).map(([method, name]) => `${method} ${name}`);
}

function shortFormFields() {
  const forms = (manifestSchema() as any).else.allOf.map(({ then }: any) => then.properties);
  return forms.flatMap((form: any) => Object.keys(form).map((field) => `${form.kind.const}.${field}`));
}

test("no released route, field, flag, setting, event type, error code, inventory reason or metric has gone", async () => {
  const { paths, components } = await world.api.get("/openapi.json");
  const operations = Object.entries<object>(paths).flatMap(([path, item]) =>
    Object.entries<any>(item)
      .filter(([key]) => key !== "parameters")
      .map(([method, operation]) => ({ ...operation, route: `${method.toUpperCase()} ${path}` })),
  );
  const groups: Record<string, string[]> = {
    route: [...operations.map(({ route }) => route), ...(await unlistedRoutes())],
    // Resources share their parameters, so each verb's are listed once.
    parameter: operations.flatMap(({ operationId, parameters = [] }) =>
      parameters.map(({ name }: any) => `${operationId.split("_")[1]} ${name}`),
    ),
    version: resourceTypes.flatMap(({ type, api }) => Object.keys(api.versions).map((version) => `${type} ${version}`)),
    field: [
      ...Object.entries<any>(components.schemas).flatMap(([name, schema]) => fields(name, schema)),
      ...components.schemas.InventoryItem.oneOf.flatMap(({ $ref }: any) =>
        fields("InventoryItem", components.schemas[$ref.split("/").at(-1)]),
      ),
      ...operations.flatMap(({ operationId, requestBody }) =>
        fields(operationId.replace(/.*_WhatIf$/, "whatIf"), requestBody?.content["application/json"].schema),
      ),
    ],
    manifest: shortFormFields(),
    flag: flags([]),
    setting: [...Object.keys(Environment.shape), ...inSource("cli/client", /\("(FLEETSYNC_\w+)"\)/g)],
    event: eventTypes(),
    error: ERROR_CODES.filter((code) => !SANDBOX_CODES.includes(code)),
    reason: [...INVENTORY_REASONS],
    warning: [...WARNING_CODES],
    metric: [...(await world.api.call("GET", "/metrics")).text.matchAll(/^# TYPE (.+)/gm)].map(([, name]) => name),
  };
  const present = new Set(Object.entries(groups).flatMap(([kind, lines]) => lines.map((line) => `${kind} ${line}`)));
  const released = readFileSync(RELEASED, "utf8").split("\n").filter(Boolean);
  // Recording only ever adds lines.
  if (process.env.FLEETSYNC_TEST_RECORD)
    writeFileSync(RELEASED, `${[...new Set([...released, ...present])].sort().join("\n")}\n`);
  expect(released.filter((line) => !present.has(line))).toEqual([]);
  expect(new Set(released.map((line) => line.split(" ")[0]))).toEqual(new Set(Object.keys(groups)));
});
