import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, inject, test } from "vitest";
import { parse } from "yaml";
import { ensureTools } from "../../sandbox/tools/index.ts";
import { MAX_EVENT_BATCH_BYTES } from "../../shared/api/inbound-events.ts";
import * as names from "../../shared/backends/azure/names.ts";
import { topicsOfVaultEvent } from "../../shared/framework/topics.ts";
import { Environment, readSettings } from "../../shared/settings.ts";
import { loadFunctions } from "../support/functions-host.ts";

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

test("a service that does nothing raises an alarm: for its queues, and for its sweep", () => {
  const criteria = resourcesOf("Microsoft.Insights/metricAlerts").map(({ properties }) => properties.criteria.allOf[0]);
  expect(criteria).toContainEqual(
    expect.objectContaining({
      metricName: "ActiveMessages",
      timeAggregation: "Minimum",
      operator: "GreaterThan",
      threshold: 0,
    }),
  );
  const rule = resourcesOf("Microsoft.Insights/scheduledQueryRules").find(
    ({ name }) => name === "fleetsync-sweep-stopped",
  );
  expect(rule.properties.criteria.allOf).toMatchObject([
    {
      query: expect.stringContaining("variables('sweepMessage')"),
      timeAggregation: "Count",
      operator: "LessThan",
      threshold: 1,
    },
  ]);
  expect(sourceText("shared/engine")).toContain(`info("${variable("sweepMessage")}"`);
});

test("the app may read its queues' lengths, and the functions that it can keep ready exist", () => {
  const bus = templates().find(({ outputs }) => outputs?.vaultEventsId);
  expect(JSON.stringify(bus.variables)).toContain('"serviceBusDataOwner":"090c5cfd-751d-490a-894a-3ce6f1109419"');
  expect(Object.values<any>(bus.resources).filter(({ type }) => type.endsWith("/roleAssignments"))).toMatchObject([
    {
      scope: expect.stringMatching(/namespaces[^/]*\/?[^/]*$/),
      properties: expect.stringContaining("serviceBusDataOwner"),
    },
  ]);
  const registered = Object.keys(loadFunctions(inject("built").functions).triggers);
  expect(registered).toEqual(expect.arrayContaining(variable("rotationFunctions")));
  expect(main.parameters.alwaysReadyWorkers.defaultValue).toBe(0);
});

test("no address in it is the public cloud's, and the host takes little more than fleetsync's largest body", () => {
  const withoutSchemas = JSON.stringify(main, (key, value) => (key === "$schema" ? undefined : value));
  expect(withoutSchemas).not.toMatch(/windows\.net|azure\.(com|net)|microsoftonline|__accountName/);
  const { FUNCTIONS_REQUEST_BODY_SIZE_LIMIT: limit, ...own } = variable("defaultSettings");
  expect(Number(limit)).toBe(2 * MAX_EVENT_BATCH_BYTES);
  expect(Object.keys(Environment.shape)).toEqual(expect.arrayContaining(Object.keys(own)));
  // As `environment()` gives them.
  const { vaults } = readSettings({
    AZURE_AUTHORITY_HOST: "https://login.chinacloudapi.cn",
    FLEETSYNC_ARM_URL: "https://management.chinacloudapi.cn/",
    FLEETSYNC_VAULT_SUFFIX: ".vault.azure.cn".substring(1),
    FLEETSYNC_UI_CLIENT_ID: "",
  });
  expect(vaults.url("team-kv")).toBe("https://team-kv.vault.azure.cn");
});

test("no azd that deletes the source vaults' groups will run it, and a deleted sealing vault can come back", () => {
  expect(parse(readFileSync("azure.yaml", "utf8")).requiredVersions).toEqual({ azd: ">= 1.24.1" });
  expect(resourcesOf("Microsoft.KeyVault/vaults")[0].properties.createMode).toBe(
    "[if(parameters('recover'), 'recover', 'default')]",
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
