import { beforeAll, expect, inject, test } from "vitest";
import { createNamespace, kubeRequest } from "../../sandbox/kubernetes.ts";
import { PFX_CONTENT_TYPE } from "../support/certificates.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { addSite, ids, prepareSync, SECRET_RULES, type Site } from "../support/sites.ts";
import { startWorld, useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const [east] = inject("clusters");
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "0.5" } });
let site: Site;
beforeAll(async () => void (site = await addSite(world, east)));

const DAY_MS = 86_400_000;
const userAndPass = () => ["user", "pass"].map((stem) => world.vault.setSecret(unique(stem), `${stem}-1`).name);

test("when one object is deleted, the Secret keeps all its old values, says why, and recovers unaided", async () => {
  const [user, pass] = userAndPass();
  const sync = await site.sync({ mapping: { user, pass } });
  world.vault.deleteSecret(pass);
  await world.rotate(user, "user-2");
  await expect.poll(() => sync.condition("Ready")).toMatchObject({ status: "False", reason: "VaultObjectNotFound" });
  expect(await sync.condition("Update")).toMatchObject({
    reason: "ProviderError",
    message: expect.stringContaining(pass),
  });
  expect(await sync.data()).toEqual({ user: "user-1", pass: "pass-1" });

  world.vault.setSecret(pass, "pass-2");
  await expect.poll(sync.data).toEqual({ user: "user-2", pass: "pass-2" });
  await expect.poll(() => sync.condition("Ready")).toMatchObject({ status: "True" });
  expect(await world.api.events(sync.id, "Secret.Failed")).toHaveLength(1);
});

test("with partialSync the readable keys move and the others keep their last value", async () => {
  const [user, pass] = userAndPass();
  const sync = await site.sync({ mapping: { user, pass, later: unique("later") }, properties: { partialSync: true } });
  expect(await sync.data()).toEqual({ user: "user-1", pass: "pass-1" });
  world.vault.deleteSecret(pass);
  await world.rotate(user, "user-2");
  await expect.poll(sync.data).toEqual({ user: "user-2", pass: "pass-1" });
  await expect
    .poll(() => sync.condition("Ready"))
    .toMatchObject({ reason: "PartialSync", message: expect.stringContaining(pass) });
});

test.each([
  ["VaultObjectExpired", { expiresOn: new Date(Date.now() - DAY_MS) }],
  ["VaultObjectNotYetValid", { notBefore: new Date(Date.now() + DAY_MS) }],
  ["VaultObjectDisabled", { enabled: false }],
])(
  "%s: the version replaces nothing, and a deleted Secret comes back with the last good one",
  async (reason, properties) => {
    const { name } = world.vault.setSecret(unique("db"), "good");
    const sync = await site.sync({ mapping: { key: name } });
    await world.rotate(name, "unusable", properties);
    const date =
      Object.values(properties)
        .find((value) => value instanceof Date)
        ?.toISOString()
        .slice(0, 10) ?? name;
    await expect
      .poll(() => sync.condition("Ready"))
      .toMatchObject({ status: "False", reason, message: expect.stringContaining(date) });
    expect(await sync.data()).toEqual({ key: "good" });

    await kubeRequest(east, "DELETE", `${site.secretsPath}/${sync.name}`);
    await expect.poll(sync.data).toEqual({ key: "good" });
  },
);

test("an expired version is written when nothing has been delivered, and status warns", async () => {
  const expiresOn = new Date(Math.floor(Date.now() / 1000) * 1000 - DAY_MS);
  const { name } = world.vault.setSecret(unique("db"), "old", { expiresOn });
  const sync = await site.sync({ mapping: { key: name } });
  expect(await sync.data()).toEqual({ key: "old" });
  expect((await sync.status()).objects).toMatchObject([{ name, expiresOn: expiresOn.toISOString() }]);
  expect(await sync.condition("Warning")).toMatchObject({
    reason: "VaultObjectExpired",
    message: expect.stringContaining(expiresOn.toISOString()),
  });
});

test("a missing namespace fails the operation at once, and the sync recovers when it is made", async () => {
  const wide = await addSite(world, east, { clusterWide: true });
  const namespace = unique("later");
  const properties = { hostResourceId: wide.clusterId, namespace };
  const locationId = await world.api.put(ids.location(world.group, namespace), { location: "westeurope", properties });
  const sync = await prepareSync(world, locationId, {
    mapping: { key: world.vault.setSecret(unique("db"), "value").name },
  });
  const reply = await world.api.call("PUT", sync.id, sync.body);
  expect((await world.api.ended(reply)).error.code).toBe("NamespaceNotFound");
  expect((await world.api.get(sync.id)).properties.provisioningState).toBe("Failed");

  await createNamespace(east, namespace);
  await expect.poll(async () => (await world.api.get(sync.id)).properties.provisioningState).toBe("Succeeded");
  expect((await world.api.operation(reply)).status).toBe("Failed");
});

test("a missing right is named", async () => {
  const rules = [{ ...SECRET_RULES[0], verbs: ["get", "list"] }];
  const sync = await (
    await addSite(world, east, { rules })
  ).prepare({ mapping: { key: world.vault.setSecret(unique("db"), "v").name } });
  const { error } = await world.api.attempt("PUT", sync.id, sync.body);
  expect(error).toMatchObject({
    code: "ClusterAccessDenied",
    message: expect.stringContaining("'create' on 'secrets'"),
  });
});

test("no outage of the vault, the identity or the cluster touches what was delivered, and each ends unaided", async () => {
  const own = await startWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "0.5", FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "1" } });
  const proxy = await startClusterProxy(east, inject("tls"));
  own.vault.setSecret("db", "start");
  const sync = await (await addSite(own, east, { via: proxy.cluster })).sync({ mapping: { key: "db" } });
  const outages: [string, () => void, () => void][] = [
    ["VaultUnavailable", () => own.vault.fail(500), () => own.vault.fail(undefined)],
    ["VaultAccessDenied", () => own.vault.deny(own.app.clientId), () => own.vault.allow(own.app.clientId)],
    ["ClusterUnreachable", proxy.refuse, proxy.restore],
  ];
  for (const [code, begin, end] of outages) {
    const before = await sync.secret();
    begin();
    await own.rotate("db", code);
    await expect.poll(async () => (await own.api.events(sync.id, "Secret.Failed")).at(-1)?.data.error.code).toBe(code);
    expect(await sync.secret()).toEqual(before);
    end();
    await expect.poll(sync.data).toEqual({ key: code });
    await expect.poll(() => sync.condition("Ready")).toMatchObject({ status: "True" });
  }
  await proxy.stop();
});

test("while the vault throttles, retries wait as told and do not multiply, and all catch up", async () => {
  const own = await startWorld();
  const ownSite = await addSite(own, east);
  const names = Array.from({ length: 40 }, (_, n) => own.vault.setSecret(`db-${n}`, "old").name);
  const syncs = await Promise.all(names.map((name) => ownSite.sync({ mapping: { key: name } })));
  own.vault.throttle({ forMs: 600_000, retryAfterSeconds: 1 });
  await own.announce(...names.map((name) => own.vault.setSecret(name, "new")));

  const refused = () => own.vault.reads.filter((read) => read.status === 429);
  // Up to 16 calls are under way when the first refusal comes. After them, each wait ends in a single probe.
  await expect.poll(() => refused().length).toBeGreaterThanOrEqual(1);
  await expect.poll(() => syncs[39].condition("Ready")).toMatchObject({ reason: "VaultThrottled" });
  const gaps = () =>
    refused()
      .slice(1)
      .map((read, index) => read.atMs - refused()[index].atMs);
  await expect.poll(() => gaps().filter((gapMs) => gapMs >= 1000).length).toBeGreaterThanOrEqual(3);
  expect(gaps().filter((gapMs) => gapMs < 1000).length).toBeLessThan(16);
  for (const sync of syncs) expect(await sync.data()).toEqual({ key: "old" });

  own.vault.throttle({ forMs: 0 });
  for (const sync of syncs) await expect.poll(sync.data).toEqual({ key: "new" });
});

test("a value that is not what was expected is named by its object, and shows nowhere", async () => {
  const marker = "hunter2-marker!";
  const tls = { kubernetesSecretType: "kubernetes.io/tls" };
  for (const [object, contentType, properties] of [
    [{ objectEncoding: "base64" }, undefined, {}],
    [{ objectEncoding: "hex" }, undefined, {}],
    [{}, PFX_CONTENT_TYPE, tls],
    [{}, undefined, tls],
  ] as const) {
    const { name } = world.vault.setSecret(unique("db"), marker, { contentType });
    const sync = await site.prepare({
      objects: [{ objectName: name, ...object }],
      mapping: { "tls.crt": name, "tls.key": name },
      properties,
    });
    expect((await world.api.attempt("PUT", sync.id, sync.body)).error.message).toContain(name);
    await sync.status();
    expect(await sync.secret()).toBeUndefined();
  }
  await world.api.events();
  for (const text of [world.log(), world.storedText(), ...world.api.replies])
    expect(text).not.toMatch(/hunter2|marker!/);
});
