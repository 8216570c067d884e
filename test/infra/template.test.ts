import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { ensureTools } from "../../sandbox/tools/index.ts";
import * as names from "../../shared/backends/azure/names.ts";
import { topicsOfVaultEvent } from "../../shared/framework/topics.ts";
import { Environment } from "../../shared/settings.ts";

let diagnostics: string[];
let main: any;

beforeAll(async () => {
  const { bicep } = await ensureTools(["bicep"]);
  const run = (...args: string[]) => promisify(execFile)(bicep, args, { maxBuffer: 2 ** 24 });
  // Building the sample parameters builds the template too, and checks them against it.
  const [built, linted] = await Promise.all([
    run("build-params", "infra/sample.bicepparam", "--stdout"),
    run("lint", "infra/main.bicep"),
  ]);
  diagnostics = [built.stderr, linted.stdout, linted.stderr].filter((text) => text.trim());
  main = JSON.parse(JSON.parse(built.stdout).templateJson);
});

/** The compiled template and those of its modules, at any depth. */
const templates = (template = main): any[] => [
  template,
  ...Object.values<any>(template.resources).flatMap(({ properties }) =>
    properties?.template ? templates(properties.template) : [],
  ),
];
const resourcesOf = (type: string) =>
  templates()
    .flatMap((template) => Object.values<any>(template.resources))
    .filter((resource) => resource.type === type && !resource.existing);
const variable = (name: string) => templates().find(({ variables }) => variables?.[name]).variables[name];
const lastName = (resource: any) => /'([^']+)'\)\]$/.exec(resource.name)?.[1];
const sourceText = (...folders: string[]) =>
  folders
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: "utf8" }).map((file) => join(folder, file)))
    .filter((file) => file.endsWith(".ts"))
    .map((file) => readFileSync(file, "utf8"))
    .join("\n");

test("the template builds and lints with no diagnostic, since even a misspelt property is only a warning", () => {
  expect(diagnostics).toEqual([]);
});

test("its queues, topic and table are those that the code uses", () => {
  expect(variable("queueNames")).toEqual(names.QUEUE_NAMES);
  expect(resourcesOf("Microsoft.ServiceBus/namespaces/topics").map(lastName)).toEqual([names.EVENTS_TOPIC]);
  expect(resourcesOf("Microsoft.Storage/storageAccounts/tableServices/tables").map(lastName)).toEqual([
    names.TABLE_NAME,
  ]);
  const { outputs } = templates().find((template) => template.outputs?.vaultEventsId);
  expect(outputs.vaultEventsId.value).toContain(`'${names.VAULT_EVENTS_QUEUE}'`);
});

test("its settings are those that the code reads, and none that Azure needs is missing", () => {
  const given = Object.keys(variable("serviceSettings"));
  expect(Object.keys(Environment.shape)).toEqual(expect.arrayContaining(given));
  const required = [...sourceText("shared").matchAll(/requireSetting\(env, "(\w+)"/g)].map(([, name]) => name);
  const needed = [
    ...required.filter((name) => !name.includes("EVENTGRID")),
    "FLEETSYNC_API_AUDIENCE",
    "FLEETSYNC_OWNERS",
  ];
  expect(given.sort()).toEqual([...new Set(needed)].sort());
});

test("the triggers' connection signs in as the app's identity, and no setting overrides it", () => {
  const { appSettings } = resourcesOf("Microsoft.Web/sites")[0].properties.siteConfig;
  for (const part of ["fullyQualifiedNamespace", "credential", "clientId"]) {
    expect(appSettings).toContain(`'${names.TRIGGER_CONNECTION}__${part}'`);
  }
  expect(appSettings).toContain("variables('serviceSettings')");
  expect(appSettings).not.toContain(`'${names.TRIGGER_CONNECTION}'`);
  expect(variable("serviceSettings")).not.toHaveProperty(names.TRIGGER_CONNECTION);
});

test("each alert looks for a line that the code logs", () => {
  const code = sourceText("shared", "functions");
  const messages = variable("logAlerts").flatMap((alert: any) => alert.messages);
  expect(messages).toContain("A pass failed.");
  expect(messages.filter((text: string) => !["warn", "error"].some((at) => code.includes(`${at}("${text}"`)))).toEqual(
    [],
  );
});

test("every vault event that it subscribes to is one that the code acts on", () => {
  const [{ properties }] = resourcesOf("Microsoft.EventGrid/systemTopics/eventSubscriptions");
  const [kinds, changes] = [...properties.filter.includedEventTypes.matchAll(/createArray\(([^)]+)\)/g)].map(
    ([, list]): string[] => list.match(/\w+/g),
  );
  const types = kinds.flatMap((kind) => changes.map((change) => `Microsoft.KeyVault.${kind}${change}`));
  const data = { VaultName: "team-kv", ObjectName: "db" };
  expect(types.filter((type) => topicsOfVaultEvent({ type, data, field: "event" }).length)).toHaveLength(9);
});

test("nothing takes a shared key, and no deployment writes a secret or can purge one", () => {
  expect(resourcesOf("Microsoft.Storage/storageAccounts")[0].properties.allowSharedKeyAccess).toBe(false);
  expect(resourcesOf("Microsoft.ServiceBus/namespaces")[0].properties.disableLocalAuth).toBe(true);
  expect(resourcesOf("Microsoft.KeyVault/vaults")[0].properties.enablePurgeProtection).toBe(true);
  expect(resourcesOf("Microsoft.KeyVault/vaults/secrets")).toEqual([]);
  expect(JSON.stringify(main)).not.toMatch(/listKeys|newGuid|utcNow/i);
});

test("azd finds the app, and gives every parameter that has no default", () => {
  const [service] = Object.keys(parse(readFileSync("azure.yaml", "utf8")).services);
  expect(resourcesOf("Microsoft.Web/sites")[0].tags).toContain(`'azd-service-name', '${service}'`);
  const given = Object.keys(JSON.parse(readFileSync("infra/main.parameters.json", "utf8")).parameters);
  const declared = Object.keys(main.parameters);
  expect(declared).toEqual(expect.arrayContaining(given));
  expect(given).toEqual(expect.arrayContaining(declared.filter((name) => !("defaultValue" in main.parameters[name]))));
});
