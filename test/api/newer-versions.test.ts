import { expect, test } from "vitest";
import { identify, wholeVersion } from "../../cli/client/kinds.ts";
import { FULL } from "../support/aks.ts";
import { classBody, ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const world = useWorld();
const newFleet = () =>
  world.api.put(`${world.group}/providers/Microsoft.ContainerService/fleets/${unique("f")}`, { location: "x" });
const refused = (target: string) => ({
  status: 400,
  body: { error: { code: "FeatureNotSupported", target, message: expect.stringContaining(target) } },
});

test.each([
  ["gateway", { enabled: true }, { enabled: false }],
  ["securityProfile", { workloadIdentity: { enabled: true } }, { workloadIdentity: { enabled: false } }],
  ["oidcIssuerProfile", { selfHostedIssuerUrl: "https://issuer.example.test" }, { enabled: false }],
  ["arcAgentryConfigurations", [{ feature: "a", protectedSettings: { key: "hunter2" } }], []],
])("a cluster's %s is refused by name, unless it is off", async (field, on, off) => {
  const id = ids.cluster(world.group, unique("c"));
  for (const apiVersion of ["2025-12-01-preview", "2026-05-01"]) {
    await world.api.put(id, { location: "x", properties: { [field]: off } }, { apiVersion });
    for (const method of ["PUT", "PATCH"]) {
      const reply = await world.api.call(method, id, { location: "x", properties: { [field]: on } }, { apiVersion });
      expect(reply).toMatchObject(refused(`properties.${field}`));
      expect(reply.text).not.toContain("hunter2");
    }
  }
  expect((await world.api.get(id)).properties).not.toHaveProperty(field);
});

test("a cluster is the same at the version that Pulumi uses", async () => {
  const id = ids.cluster(world.group, unique("c"));
  const properties = {
    agentPublicKeyCertificate: "",
    azureHybridBenefit: "NotApplicable",
    privateLinkState: "Disabled",
  };
  await world.api.put(
    id,
    { location: "x", identity: { type: "SystemAssigned" }, properties },
    { apiVersion: "2024-02-01-preview" },
  );
  expect(await world.api.get(id, { apiVersion: "2024-02-01-preview" })).toEqual(
    await world.api.get(id, { apiVersion: "2024-01-01" }),
  );
});

test.each([
  ["beforeGates", [{ type: "Approval" }]],
  ["afterGates", [{ type: "Approval" }]],
  ["maxConcurrency", "25%"],
])("%s is refused by name, so that no run goes without what was asked for", async (field, value) => {
  const fleet = await newFleet();
  const first = { name: "a", groups: [{ name: "a" }], beforeGates: [] };
  const second = {
    "stages[1]": { name: "b", groups: [{ name: "b" }], [field]: value },
    "stages[1].groups[0]": { name: "b", groups: [{ name: "b", [field]: value }] },
  };
  for (const [collection, more] of Object.entries({
    updateStrategies: {},
    updateRuns: { managedClusterUpdate: FULL },
  })) {
    const put = (...stages: object[]) =>
      world.api.call(
        "PUT",
        `${fleet}/${collection}/s`,
        { properties: { strategy: { stages }, ...more } },
        { apiVersion: "2026-06-01" },
      );
    for (const [path, stage] of Object.entries(second)) {
      expect(await put(first, stage)).toMatchObject(refused(`properties.strategy.${path}.${field}`));
    }
    expect((await put(first)).status).toBe(201);
  }
});

test.each(["gates", "managedNamespaces"])("a fleet's %s are refused by name", async (word) => {
  const fleet = await newFleet();
  for (const [method, path] of [
    ["GET", word],
    ["GET", `${word}/a`],
    ["PATCH", `${word}/a`],
    ["DELETE", `${word}/a`],
  ]) {
    const { body } = await world.api.call(method, `${fleet}/${path}`, method === "PATCH" ? {} : undefined);
    expect(body.error).toMatchObject({ code: "FeatureNotSupported", message: expect.stringContaining(word) });
  }
});

test("a class may name the service's own cloud, and no other", async () => {
  const id = ids.providerClass(world.group, unique("class"));
  const inCloud = (cloudName?: string) => classBody(world, ["db"], { cloudName });
  await world.api.put(id, inCloud("AzurePublicCloud"), { apiVersion: "2026-09-25-preview" });
  await world.api.put(id, inCloud(), { apiVersion: "2024-08-21-preview" });
  expect((await world.api.get(id)).properties.cloudName).toBe("AzurePublicCloud");
  expect(await world.api.call("PUT", id, inCloud("AzureChinaCloud"))).toMatchObject(refused("properties.cloudName"));
});

test("a PUT without labels clears a member's at the version that has them, and keeps them at one that cannot send them", async () => {
  const clusterResourceId = await world.api.put(ids.cluster(world.group, unique("c")), { location: "x" });
  const id = await world.api.put(`${await newFleet()}/members/a`, {
    properties: { clusterResourceId, labels: { tier: "edge" } },
  });
  const labelsAfter = async (method: string, apiVersion: string) => {
    await world.api.succeed(method, id, { properties: { clusterResourceId } }, { apiVersion });
    return (await world.api.get(id)).properties.labels;
  };
  expect(await labelsAfter("PUT", "2025-03-01")).toEqual({ tier: "edge" });
  expect(await labelsAfter("PATCH", "2026-06-01")).toEqual({ tier: "edge" });
  expect(await labelsAfter("PUT", "2026-06-01")).toBeUndefined();
});

test("the command line keeps the versions of release 0.1.0, so that exports do not change", () => {
  const versionOf = (type: string) => wholeVersion(identify(`${world.group}/providers/${type}/a`).type);
  expect(
    [
      "Kubernetes/connectedClusters",
      "ContainerService/fleets",
      "ContainerService/fleets/a/updateRuns",
      "SecretSyncController/secretSyncs",
    ].map((type) => versionOf(`Microsoft.${type}`)),
  ).toEqual(["2024-01-01", "2025-03-01", "2025-03-01", "2024-08-21-preview"]);
});
