import { CustomLocationsManagementClient } from "@azure/arm-extendedlocation";
import { ConnectedKubernetesClient } from "@azure/arm-hybridkubernetes";
import { ResourceManagementClient } from "@azure/arm-resources";
import { expect, inject, test } from "vitest";
import { createNamespace, createServiceAccountKubeconfig, readSecret } from "../../sandbox/kubernetes.ts";
import { classBody, ids, SECRET_RULES, syncBody } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";
import { VAULT } from "../support/world.ts";

const SYNC_VERSION = "2024-08-21-preview";
const poll = { updateIntervalInMs: 20 };

async function all<Item>(pages: AsyncIterable<Item>) {
  const items: Item[] = [];
  for await (const item of pages) items.push(item);
  return items;
}

test("the official clients create, poll, list, patch and delete every type over TLS", async () => {
  const [east] = inject("clusters");
  const { certFile, keyFile } = inject("tls");
  const world = await startWorld({ args: ["--tls-cert", certFile, "--tls-key", keyFile] });
  expect(world.api.url).toMatch(/^https:/);
  const credential = { getToken: async () => ({ token: world.api.token, expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const connection = [credential, world.subscription.split("/")[2], { endpoint: world.api.url }] as const;
  const arm = new ResourceManagementClient(...connection);
  const kubernetes = new ConnectedKubernetesClient(...connection);
  const { connectedClusterOperations: clusters } = kubernetes;
  const { customLocations } = new CustomLocationsManagementClient(...connection);
  const { resources } = arm;
  const location = "westeurope";
  await arm.resourceGroups.createOrUpdate("main", { location });

  // The typed client cannot send the additions when it creates, but its PATCH takes any properties.
  const typed = {
    location,
    identity: { type: "SystemAssigned" as const },
    agentPublicKeyCertificate: "",
    distribution: "k3s",
  };
  const cluster = await clusters.beginCreateAndWait("main", "east", typed, poll);
  expect(cluster).toMatchObject({ provisioningState: "Succeeded", connectivityStatus: "Connecting" });
  const namespace = await createNamespace(east);
  const kubeconfig = await createServiceAccountKubeconfig(east, { namespace, name: "fleetsync", rules: SECRET_RULES });
  await clusters.update("main", "east", {
    tags: { ring: "canary" },
    properties: { kubeconfig, allowedVaults: [{ name: VAULT }] },
  });
  expect(await clusters.beginCreateAndWait("main", "east", typed, poll)).toMatchObject({
    connectivityStatus: "Connected",
  });

  const site = await customLocations.beginCreateOrUpdateAndWait(
    "main",
    "shop",
    { location, hostResourceId: cluster.id, namespace },
    poll,
  );
  expect(await customLocations.update("main", "shop", { displayName: "Shop" })).toMatchObject({
    displayName: "Shop",
    namespace,
  });
  expect(await all(customLocations.listEnabledResourceTypes("main", "shop"))).toHaveLength(1);

  world.vault.setSecret("db", "s3cret");
  const [classId, syncId] = [ids.providerClass(world.group, "vault"), ids.sync(world.group, "db")];
  await resources.beginCreateOrUpdateByIdAndWait(classId, SYNC_VERSION, classBody(world, ["db"]), poll);
  const sync = await resources.beginCreateOrUpdateByIdAndWait(
    syncId,
    SYNC_VERSION,
    syncBody(site.id!, "vault", { password: "db" }),
    poll,
  );
  expect(sync.properties.status.conditions).toContainEqual(
    expect.objectContaining({ type: "Create", reason: "CreateSucceeded" }),
  );
  expect((await readSecret(east, namespace, "db"))?.data.password.toString()).toBe("s3cret");

  world.vault.setSecret("db", "forced");
  const patched = await resources.beginUpdateByIdAndWait(
    syncId,
    SYNC_VERSION,
    { properties: { forceSynchronization: "1" } },
    poll,
  );
  expect(patched.properties).toMatchObject({ forceSynchronization: "1", provisioningState: "Succeeded" });
  expect((await readSecret(east, namespace, "db"))?.data.password.toString()).toBe("forced");
  expect((await resources.beginUpdateByIdAndWait(classId, SYNC_VERSION, { tags: { a: "b" } }, poll)).tags).toEqual({
    a: "b",
  });
  expect(
    (await resources.get("main", "Microsoft.SecretSyncController", "", "secretSyncs", "db", SYNC_VERSION)).id,
  ).toBe(syncId);
  expect((await resources.checkExistenceById(syncId, SYNC_VERSION)).body).toBe(true);

  const listed = await all(resources.listByResourceGroup("main", { top: 1 }));
  expect(listed.map(({ id }) => id).sort()).toEqual([cluster.id, site.id, classId, syncId].sort());
  expect(
    await all(resources.list({ filter: "resourceType eq 'Microsoft.SecretSyncController/secretSyncs'" })),
  ).toMatchObject([{ id: syncId }]);
  for (const list of [clusters.listBySubscription(), clusters.listByResourceGroup("main")])
    expect(await all(list)).toMatchObject([{ name: "east" }]);
  for (const list of [customLocations.listBySubscription(), customLocations.listByResourceGroup("main")])
    expect(await all(list)).toMatchObject([{ name: "shop" }]);
  expect(await all(kubernetes.operations.list())).toContainEqual(
    expect.objectContaining({ name: "Microsoft.Kubernetes/connectedClusters/write" }),
  );

  const broken = resources.beginCreateOrUpdateByIdAndWait(
    syncId,
    SYNC_VERSION,
    syncBody(site.id!, "vault", { password: "absent" }),
    poll,
  );
  await expect(broken).rejects.toThrow(/SourcePathNotFound/);
  await expect(clusters.beginDeleteAndWait("main", "east", poll)).rejects.toMatchObject({
    statusCode: 409,
    code: "ResourceInUse",
  });

  for (const id of [syncId, classId]) await resources.beginDeleteByIdAndWait(id, SYNC_VERSION, poll);
  await customLocations.beginDeleteAndWait("main", "shop", poll);
  await clusters.beginDeleteAndWait("main", "east", poll);
  expect(await readSecret(east, namespace, "db")).toBeUndefined();
  expect(await all(resources.list())).toEqual([]);
});
