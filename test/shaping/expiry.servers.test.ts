import { beforeAll, expect, inject, test } from "vitest";
import { issueClientCertificate, kubeconfigFor } from "../../sandbox/kubernetes.ts";
import { addSite, ids, type Site } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { changes, unique } from "../support/world.ts";
import { inDays, storeSecret, sweeps } from "./support.ts";

const [east] = inject("clusters");
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
let site: Site;
beforeAll(async () => void (site = await addSite(world, east)));

const warnings = async (id: string) =>
  (await world.api.events(id, "FleetSync.Secret.NearExpiry")).map(({ data }) => data);
const certificate = (expiresOn: Date) => issueClientCertificate(east, { user: "app", expiresOn });

test("each version is warned of once, when time brings it within 30 days", async () => {
  const expiresOn = new Date(inDays(30).getTime() + 3000);
  const first = world.vault.setSecret(unique("db"), "first", { expiresOn });
  const distant = storeSecret(world, "value", { expiresOn: inDays(31) });
  const sync = await site.sync({ mapping: { a: first.name, b: first.name, c: distant } });
  const told = { name: first.name, version: first.version, expiresOn: expiresOn.toISOString() };
  expect((await sync.status()).objects[0]).toEqual(told);
  await expect.poll(() => warnings(sync.id)).toMatchObject([told]);
  const [{ time }] = await world.api.events(sync.id, "NearExpiry");
  expect(expiresOn.getTime() - Date.parse(time)).toBeLessThanOrEqual(30 * 86_400_000);

  await world.api.patch(sync.id, { properties: { forceSynchronization: "1" } });
  const { version } = await world.rotate(first.name, "second", { expiresOn: inDays(5) });
  await expect.poll(() => warnings(sync.id)).toHaveLength(2);
  await sweeps(sync);
  expect(await warnings(sync.id)).toMatchObject([told, { version }]);
});

test("a certificate's own date counts, and an expired one does not replace a good one", async () => {
  const expiresOn = inDays(10);
  const [good, expired] = [certificate(expiresOn), certificate(inDays(-0.5))];
  const name = storeSecret(world, good.key + good.cert, { expiresOn: inDays(400) });
  const properties = { kubernetesSecretType: "kubernetes.io/tls" };
  const sync = await site.sync({ mapping: { "tls.crt": name, "tls.key": name }, properties });
  expect((await sync.status()).objects).toMatchObject([{ expiresOn: expiresOn.toISOString() }]);
  expect(await warnings(sync.id)).toHaveLength(1);

  await world.rotate(name, expired.key + expired.cert);
  await expect.poll(() => sync.condition("Ready")).toMatchObject({ reason: "VaultObjectExpired" });
  expect((await sync.data())!["tls.crt"]).toBe(good.cert);

  const bundle = await site.sync({ mapping: { ca: storeSecret(world, expired.cert + good.cert) } });
  expect((await bundle.status()).objects[0].expiresOn).toBeUndefined();
});

test("a cluster's credential is warned of once", async () => {
  const id = ids.cluster(world.group, unique("expiring"));
  const dates = [inDays(3), inDays(60), inDays(20)];
  for (const expiresOn of dates) {
    const kubeconfig = kubeconfigFor(east, certificate(expiresOn));
    await world.api.put(id, { location: "westeurope", properties: { kubeconfig } });
  }
  await changes(2, async () => (await world.api.get(id)).properties.lastConnectivityTime);
  const expected = [dates[0], dates[2]].map((date) => ({ name: "kubeconfig", expiresOn: date.toISOString() }));
  expect(await warnings(id)).toMatchObject(expected);
});
