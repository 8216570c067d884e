// Records what this release stores, for later releases to open: `npx tsx test/compatibility/record-format.ts`.
// Run it once for each new format. The credentials in it are sealed, and belong to servers that no longer exist.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startKubernetes } from "../../sandbox/kubernetes.ts";
import { startNomad } from "../../sandbox/nomad.ts";
import { ensureTools } from "../../sandbox/tools/index.ts";
import { DATABASE_FILE } from "../../shared/backends/sqlite/backend.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { keys } from "../../shared/engine/keys.ts";
import { FORMAT } from "../../shared/engine/records.ts";
import { scanAll } from "../../shared/engine/rows.ts";
import { resourceTypes } from "../../shared/resources/index.ts";
import { KINDS } from "../nomad/kinds.ts";
import { addFleet, startWithAks } from "../support/aks.ts";
import { buildPrivately } from "../support/build.ts";
import { addFluxSite, SIGNED_IN } from "../support/flux.ts";
import { addNomadSite } from "../support/nomad-sites.ts";
import { addSite } from "../support/sites.ts";
import { enterTestbed } from "../support/testbed.ts";
import { createWorld, SEALING_KEY, VAULT } from "../support/world.ts";

const tls = await enterTestbed(() => ensureTools(["etcd", "kube-apiserver", "nomad", "flux"]));
const { built } = await buildPrivately();
const [{ clusters }, nomad] = await Promise.all([startKubernetes(["east"]), startNomad({ tls })]);
const world = await createWorld({ tls, bin: built.bin, idle: true, env: { FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "3" } });
const { api, vault } = world;
vault.setSecret(SEALING_KEY, "a sealing key that only this test data uses");
Object.assign(world.settings, { FLEETSYNC_SEALING_KEY_URI: `${vault.url}/secrets/${SEALING_KEY}` });
const aks = await startWithAks(world, tls);

vault.setSecret("db", "first");
const site = await addSite(world, clusters[0]);
await site.sync({ name: "synced", mapping: { password: "db" } });
await (await addFluxSite(world, clusters[0])).put("shop", { ...SIGNED_IN, kustomizations: { apps: {} } });
await api.put(`${world.group}/providers/FleetSync.Authorization/roleAssignments/team`, {
  properties: { principalId: "11111111-1111-1111-1111-111111111111", role: "Reader" },
});

const { clusterId } = await addNomadSite(world, nomad, { token: nomad.adminToken });
await api.put(`${clusterId}/schedulerConfigs/default`, { properties: {} });
// Some need Nomad Enterprise, a plugin or an object that is not there. Those are stored as failed.
for (const { collection, properties } of KINDS) {
  await api.attempt("PUT", `${clusterId}/${collection}/base`, { properties: properties("base", 1) });
}

const fleet = await addFleet(world, aks);
await fleet.addAks("aks");
await fleet.createRun();
await fleet.join("east", site.clusterId, { group: "prod", labels: { tier: "edge" } });
const stages = [{ name: "prod", groups: [{ name: "prod" }] }];
const updateStrategyId = await api.put(`${fleet.id}/updateStrategies/rings`, { properties: { strategy: { stages } } });
const placementId = await api.put(`${world.group}/providers/FleetSync.Rollouts/placements/placed`, {
  location: "westeurope",
  properties: {
    ...{ fleetId: fleet.id, updateStrategyId, approvalBefore: ["prod"], selector: { tier: "edge" } },
    ...{ namespaces: [site.namespace], secret: { vault: VAULT, data: { password: "db" } } },
  },
});
async function reach(revision: number, state: string) {
  for (let status; status?.revision !== revision || status.state !== state; await sleep(100)) {
    status = (await api.get(placementId)).properties.status;
  }
}
await reach(1, "AwaitingApproval");
await api.call("POST", `${placementId}/approve`, { stage: "prod", revision: 1 });
await reach(1, "Completed");
await world.rotate("db", "second");
await reach(2, "AwaitingApproval");

const store = openSqliteStore(join(world.data, DATABASE_FILE), { readOnly: true });
while ((await store.scan<any>({ prefix: keys.jobs })).some(({ value }) => value.dueAtMs < Date.now() + 5000))
  await sleep(200);
await world.stopInstances("SIGTERM");
const rows = (await scanAll<any>(store, { prefix: "" })).filter(({ key }) => !key.startsWith(keys.events));
const served = rows.filter(
  ({ key, value }) => key.startsWith(keys.resources) && resourceTypes.some(({ type }) => type === value.type),
);
await world.start();
const fixture = {
  ...{ clusterId: site.clusterId, namespace: site.namespace, placementId, clientId: world.app.clientId },
  vault: [SEALING_KEY, "db"].flatMap((name) =>
    vault.versionsOf("secret", name).map(({ version, secret }) => ({ name, version, secret })),
  ),
  shown: await Promise.all(served.map(({ value }) => api.get(value.id))),
  rows: rows.map(({ key, value }) => ({ key, value })),
};
const lines = Object.entries(fixture).map(([name, value]) => {
  const text = Array.isArray(value)
    ? `[\n${value.map((each) => JSON.stringify(each)).join(",\n")}\n]`
    : JSON.stringify(value);
  return `"${name}": ${text}`;
});
writeFileSync(`test/fixtures/compatibility/format-${FORMAT}.json`, `{\n${lines.join(",\n")}\n}\n`, { flag: "wx" });
console.log(
  "Not stored:",
  resourceTypes.map(({ type }) => type).filter((type) => !served.some(({ value }) => value.type === type)),
);
await nomad.stop();
process.exit(0);
