import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { createNamespace, createServiceAccountKubeconfig, readSecret } from "../../sandbox/kubernetes.ts";
import { openTableStore } from "../../shared/backends/azure/store.ts";
import { DATABASE_FILE } from "../../shared/backends/sqlite/backend.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { keys } from "../../shared/engine/keys.ts";
import { commitInOrder } from "../../shared/engine/rows.ts";
import { noCredential } from "../backends/support.ts";
import { SECRET_RULES } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";
import { SEALING_KEY } from "../support/world.ts";

const stored = JSON.parse(readFileSync("test/fixtures/compatibility/format-1.json", "utf8"));

test.each([
  ["sqlite", 0],
  ["azure", 1],
] as const)("on %s, data of format 1 opens whole, and its rollout carries on", async (backend, index) => {
  const world = await startWorld({ backend, idle: true });
  const { api, vault, entra, azure } = world;
  for (const { name, version, secret } of stored.vault) {
    vault.find("secret", name, vault.setSecret(name, secret).version)!.version = version;
  }
  vault.allow(stored.clientId);
  Object.assign(world.settings, entra.environmentFor(entra.addApplication({ clientId: stored.clientId })), {
    FLEETSYNC_SEALING_KEY_URI: `${vault.url}/secrets/${SEALING_KEY}`,
  });
  const store = azure
    ? await openTableStore({ target: azure.azurite.connectionString, credential: noCredential })
    : openSqliteStore(join(world.data, DATABASE_FILE));
  // No sweep and no job may run: the recorded clusters' ports belong to no server of this test's.
  const rows = stored.rows.filter(({ key }: any) => !key.startsWith(keys.jobs) && key !== keys.lastSweep);
  rows.push({ key: keys.lastSweep, value: { startedAtMs: Date.now() } });
  await commitInOrder(
    store,
    rows.map((row: any) => ({ kind: "put", ...row })),
  );
  await store.close();
  await world.start();

  for (const resource of stored.shown) expect(await api.get(resource.id)).toMatchObject(resource);

  // The cluster has been rebuilt, with nothing in it. Writing to it also opens its sealed kubeconfig.
  const cluster = inject("clusters")[index];
  const namespace = await createNamespace(cluster, stored.namespace);
  const kubeconfig = await createServiceAccountKubeconfig(cluster, {
    namespace,
    name: "fleetsync",
    rules: SECRET_RULES,
  });
  await api.patch(stored.clusterId, { properties: { kubeconfig } });
  const password = (name: string) => async () => (await readSecret(cluster, namespace, name))?.data.password.toString();
  await expect.poll(password("synced")).toBe("second");
  await expect.poll(password("placed")).toBe("first");
  expect((await api.call("POST", `${stored.placementId}/approve`, { stage: "prod", revision: 2 })).status).toBe(200);
  await expect.poll(password("placed")).toBe("second");
});
