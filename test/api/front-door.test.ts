import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { issuersOf } from "../../shared/api/entra-tokens.ts";
import { DEFAULT_SUBSCRIPTION } from "../../shared/common/resource-id.ts";
import { resourceTypes } from "../../shared/resources/index.ts";
import { assign, AUDIENCE, BARE_CLUSTER, ENTRA_SETTINGS, signIn } from "../authorization/support.ts";
import { deploy } from "../azure/deployed.ts";
import { ApiClient } from "../support/api-client.ts";
import { openBareEngine } from "../support/bare-engine.ts";
import { ids } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";
import type { World } from "../support/world.ts";

const fleetIn = (group: string, name: string) => `${group}/providers/Microsoft.ContainerService/fleets/${name}`;
const names = async (api: ApiClient, path: string) => (await api.list(path)).map(({ name }) => name);
const filtered = (path: string, filter: string) => `${path}?${new URLSearchParams({ $filter: filter })}`;
const refusal = (status: number, code: string, text = "") => ({
  status,
  body: { error: { code, message: expect.stringContaining(text) } },
});

/** What `az cloud register`, `az login` and Pulumi read, in their order. */
async function signsIn(world: World) {
  const { api, entra, subscription, group } = world;
  expect(await api.get("/metadata/endpoints?api-version=2022-09-01", { token: null })).toEqual({
    name: "fleetsync",
    resourceManager: `${api.url}/`,
    authentication: { loginEndpoint: entra.url, audiences: [AUDIENCE] },
    suffixes: { keyVaultDns: "vault.azure.net" },
  });
  expect(await api.list("/tenants")).toMatchObject([{ tenantId: entra.tenantId }]);
  const subscriptions = async (as: ApiClient) => (await as.list("/subscriptions")).map(({ id }) => id);
  const byDefault = `/subscriptions/${DEFAULT_SUBSCRIPTION}`;
  expect(await api.list("/subscriptions")).toMatchObject([
    { id: byDefault, tenantId: entra.tenantId, displayName: expect.any(String), state: "Enabled" },
  ]);

  const other = `/subscriptions/${randomUUID()}`;
  await api.call("PUT", `${other}/resourceGroups/empty`, { location: "westeurope" });
  const reader = await signIn(world, "Reader", await api.put(fleetIn(group, "only"), { location: "North Europe" }));
  expect(await subscriptions(api)).toEqual([...[subscription, other].sort(), byDefault]);
  expect(await subscriptions(reader.api)).toEqual([subscription]);
  expect(await names(reader.api, `${subscription}/resourceGroups`)).toEqual([]);
  expect(await names(reader.api, `${subscription}/locations`)).toEqual(["global", "northeurope"]);
  expect(await names(reader.api, `${other}/locations`)).toEqual(["global"]);
  expect(await names(api, `${other}/locations`)).toEqual(["global", "westeurope"]);
}

async function describesProviders({ api, subscription }: World) {
  const providers = await api.list(`${subscription}/providers`);
  const listed = providers.flatMap(({ namespace, resourceTypes }) =>
    resourceTypes.map(({ resourceType, apiVersions }: any) => [`${namespace}/${resourceType}`, apiVersions]),
  );
  const served = resourceTypes.filter(({ api }) => !api.unsupported);
  expect(Object.fromEntries(listed)).toEqual(
    Object.fromEntries(served.map(({ type, api }) => [type, Object.keys(api.versions).reverse()])),
  );
  const path = `${subscription}/providers/microsoft.kubernetes`;
  const kubernetes = providers.find(({ namespace }) => namespace === "Microsoft.Kubernetes");
  expect([await api.get(path), (await api.call("POST", `${path}/register`)).body]).toEqual([kubernetes, kubernetes]);
  expect(await api.list("/providers")).toHaveLength(providers.length);
  expect(await api.call("POST", `${path}/unregister`)).toMatchObject(refusal(400, "FeatureNotSupported"));
  expect(await api.call("GET", `${subscription}/providers/Microsoft.Web`)).toMatchObject(
    refusal(404, "InvalidResourceNamespace", "Microsoft.Kubernetes"),
  );
}

async function keepsGroups(world: World) {
  const { api } = world;
  const groups = `/subscriptions/${randomUUID()}/resourceGroups`;
  const group = `${groups}/Größe`;
  const bare = await api.get(group);
  expect(bare).toMatchObject({ id: group, name: "Größe", location: "global" });
  const written = { location: "westeurope", tags: { team: "shop" } };
  expect(await api.call("PUT", group, { ...bare, ...written })).toMatchObject({ status: 200, body: written });
  await api.call("PATCH", group.toLowerCase(), { tags: { env: "prod" } });
  expect(await api.get(group)).toEqual({ ...bare, location: "westeurope", tags: { env: "prod" } });
  expect(await api.call("PUT", group, { tags: { "a/b": "" } })).toMatchObject(refusal(400, "InvalidRequestContent"));

  // A group that only holds something is listed too.
  const reader = await signIn(world, "Reader", `${groups}/team`);
  const held = await assign(api, randomUUID(), "Reader", group);
  expect(await names(api, `${groups}?$top=1`)).toEqual(["Größe", "team"]);
  expect(await names(api, filtered(groups, "tagname eq 'env' and tagvalue eq 'prod'"))).toEqual(["Größe"]);
  expect(await names(reader.api, groups)).toEqual(["team"]);
  expect((await reader.api.call("DELETE", `${groups}/team`)).status).toBe(403);

  expect(await api.call("DELETE", group)).toMatchObject(refusal(409, "ResourceInUse", held));
  expect((await api.get(group)).tags).toEqual({ env: "prod" });
  await api.delete(held);
  expect((await api.call("DELETE", group)).status).toBe(200);
  expect([await api.get(group), await names(api, groups)]).toEqual([bare, ["team"]]);
}

async function filtersLists(world: World) {
  const { api } = world;
  const subscription = `/subscriptions/${randomUUID()}`;
  const [one, two] = ["one", "two"].map((name) => `${subscription}/resourceGroups/${name}`);
  const fleet = await api.put(fleetIn(one, "shop"), { location: "West Europe", tags: { team: "shop" } });
  for (const [group, name] of [
    [one, "east"],
    [two, "west"],
  ]) {
    const clusterResourceId = await api.put(ids.cluster(group, name), { ...BARE_CLUSTER, location: "eastus" });
    // As `az resource create` sends it.
    const member = await api.put(`${fleet}/members/${name}`, {
      location: "x",
      properties: { clusterResourceId, group: name },
    });
    expect(await api.get(member)).not.toHaveProperty("location");
  }
  const all = `${subscription}/resources`;
  const found = (filter: string, path = all) => names(api, `${filtered(path, filter)}&$top=1`);
  expect(await found("resourceGroup eq 'ONE'")).toEqual(["shop", "east"]);
  expect(await found("location eq 'westeurope' or name eq 'west'")).toEqual(["shop", "west"]);
  expect(await found("startswith(tagname, 'te')")).toEqual(["shop"]);
  expect(await found("resourceType eq 'Microsoft.ContainerService/fleets/members'")).toEqual(["east", "west"]);
  expect(await found("properties/group eq 'west'", `${fleet}/members`)).toEqual(["west"]);
  expect(await names((await signIn(world, "Reader", two)).api, filtered(all, "location eq 'eastus'"))).toEqual([
    "west",
  ]);
  expect(await api.list(`${two}/resources?$expand=createdTime,changedTime,provisioningState`)).toMatchObject([
    { createdTime: expect.any(String), changedTime: expect.any(String), provisioningState: "Succeeded" },
  ]);

  const lists = [all, `${fleet}/members`, `${subscription}/resourceGroups`];
  for (const path of lists) {
    expect(await api.call("GET", filtered(path, "plan/name eq 'x'"))).toMatchObject(
      refusal(400, "InvalidQueryParameter", "FIELD is one of name, "),
    );
  }
  for (const path of [
    "/subscriptions",
    "/tenants",
    "/events",
    "/inventory",
    `${subscription}/providers`,
    `${subscription}/locations`,
  ]) {
    expect(await api.call("GET", filtered(path, "name eq 'x'")), path).toMatchObject(
      refusal(400, "InvalidQueryParameter"),
    );
  }
  expect(await api.call("GET", `${all}?$expand=properties`)).toMatchObject(
    refusal(400, "InvalidQueryParameter", "createdTime"),
  );
}

async function refusesTemplates({ api, subscription, group }: World) {
  for (const scope of [group, subscription, ""]) {
    for (const [method, tail] of [
      ["PUT", "deployments/a"],
      ["POST", "deployments/a/validate"],
      ["PUT", "deploymentStacks/a"],
    ]) {
      expect(await api.call(method, `${scope}/providers/Microsoft.Resources/${tail}`, {})).toMatchObject(
        refusal(400, "FeatureNotSupported", "templates are not served"),
      );
    }
  }
}

test.each([
  ["serve", () => startWorld({ env: ENTRA_SETTINGS })],
  ["Functions", async () => (await deploy()).world],
])("on %s, Azure's tools find their way in", async (_, start) => {
  const world = await start();
  await signsIn(world);
  await describesProviders(world);
  await keepsGroups(world);
  await filtersLists(world);
  await refusesTemplates(world);
});

test("the Functions host's own limits: a chunked body is a 411 and runs nothing, and a doubled slash has no route", async () => {
  const { world, host } = await deploy({ settings: { FUNCTIONS_REQUEST_BODY_SIZE_LIMIT: "2097152" } });
  const api = new ApiClient(world.api.url, world.api.token, host.send);
  const fleet = await api.put(fleetIn(world.group, "shop"), { location: "x" });
  const chunked = { headers: { "transfer-encoding": "chunked" } };
  for (const [method, path] of [
    ["PUT", fleet],
    ["PATCH", fleet],
    ["POST", `${fleet}/listCredentials`],
  ]) {
    expect(await api.call(method, path, {}, chunked)).toMatchObject(refusal(411, "LengthRequired", "Content-Length"));
  }
  expect((await api.call("GET", `/${fleet}`)).status).toBe(404);
  expect((await api.call("GET", fleet.replace("subscriptions", "SUBSCRIPTIONS"))).status).toBe(200);
  expect((await api.call("PUT", fleet, " ".repeat(2097153), { token: null })).status).toBe(413);
});

test("a service that takes no Entra tokens says which settings it lacks", async () => {
  const { api } = await openBareEngine(resourceTypes);
  expect(await api.call("GET", "/metadata/endpoints")).toMatchObject(
    refusal(404, "FeatureNotSupported", "FLEETSYNC_API_AUDIENCE"),
  );
  expect(await api.list("/tenants")).toEqual([]);
});

test("groups and subscriptions are found past any number of resources in one of them", async () => {
  const { api, group } = await openBareEngine(resourceTypes);
  const groups = group.replace("/main", "");
  for (let index = 0; index < 250; index++) await api.call("PUT", fleetIn(group, `f${index}`), { location: "x" });
  for (const name of ["main-2", "z"]) await api.call("PUT", fleetIn(`${groups}/${name}`, "f"), { location: "x" });
  const last = "/subscriptions/ffffffff-ffff-ffff-ffff-ffffffffffff";
  await api.call("PUT", fleetIn(`${last}/resourceGroups/a`, "f"), { location: "x" });
  expect(await names(api, groups)).toEqual(["main", "main-2", "z"]);
  expect((await api.list("/subscriptions")).map(({ id }) => id)).toContain(last);
});

test("a group opens from its row as format 2 stores it", async () => {
  const { api, store, group } = await openBareEngine(resourceTypes);
  const value = { id: group, location: "westeurope", tags: { team: "shop" }, managedBy: "pipeline" };
  await store.commit([{ kind: "put", key: `group!${group.split("/")[2]}!main`, value }]);
  expect([await api.get(group), ...(await api.list(group.replace("/main", "")))]).toMatchObject([value, value]);
});

test("every answer that leaves a client polling says when to come back, later for an operation that lasts", async () => {
  const { api, group, work, engine } = await openBareEngine(resourceTypes);
  const fleet = fleetIn(group, "shop");
  const waitOf = async (...request: Parameters<typeof api.call>) =>
    (await api.call(...request)).headers.get("retry-after");
  expect(await waitOf("PUT", fleet, { location: "x" })).toBe("1");
  expect(await waitOf("PATCH", fleet, { identity: {} })).toBe("1");
  const { headers } = await api.call("DELETE", fleet);
  const polls = () =>
    Promise.all(["azure-asyncoperation", "location"].map((name) => waitOf("GET", headers.get(name)!)));
  expect([headers.get("retry-after"), ...(await polls())]).toEqual(["1", "1", "1"]);
  const { nowMs } = engine.runtime;
  onTestFinished(() => void Object.assign(engine.runtime, { nowMs }));
  Object.assign(engine.runtime, { nowMs: () => nowMs() + 3600_000 });
  expect(await polls()).toEqual(["10", "10"]);
  await work();
  expect(await polls()).toEqual([null, null]);
});

test("a version 1 token's issuer is that of the tenant's own cloud", () => {
  const versionOne = (host: string) => issuersOf(`https://${host}/tenant/v2.0`)[1];
  expect(versionOne("login.microsoftonline.us")).toBe("https://sts.windows.net/tenant/");
  expect(versionOne("login.partner.microsoftonline.cn")).toBe("https://sts.chinacloudapi.cn/tenant/");
});
