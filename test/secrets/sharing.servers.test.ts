import { beforeAll, expect, inject, test } from "vitest";
import { kubeRequest } from "../../sandbox/kubernetes.ts";
import { addSite, ids, type Site } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { changes, unique } from "../support/world.ts";

const [east] = inject("clusters");
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "0.3" } });
let site: Site;
beforeAll(async () => void (site = await addSite(world, east)));

const vaultSecret = (value: string) => world.vault.setSecret(unique("db"), value).name;
const sweeps = (count: number, sync: { status(): Promise<any> }) =>
  changes(count, async () => (await sync.status()).lastVerifiedAt);
const edit = (name: string, patch: object) => kubeRequest(east, "PATCH", `${site.secretsPath}/${name}`, patch);

async function foreignSecret(name: string, more: object = {}) {
  const ownerReferences = [
    { apiVersion: "external-secrets.io/v1", kind: "ExternalSecret", name, uid: "1234", controller: true },
  ];
  const body = { metadata: { name, ownerReferences }, stringData: { key: "theirs", other: "kept" }, ...more };
  expect((await kubeRequest(east, "POST", site.secretsPath, body)).status).toBe(201);
  return site.secret(name);
}

test("another tool's Secret is left alone, also when the sync is deleted", async () => {
  const sync = await site.prepare({ mapping: { key: vaultSecret("ours") } });
  const theirs = await foreignSecret(sync.name);
  expect((await world.api.attempt("PUT", sync.id, sync.body)).error.code).toBe("TargetNotOwned");
  expect(await sync.condition("Create")).toMatchObject({ status: "False", reason: "InvalidClusterSecretLabelError" });
  await world.api.delete(sync.id);
  await sweeps(2, await site.sync({ mapping: { key: vaultSecret("x") } }));
  expect(await sync.secret()).toEqual(theirs);
});

test("adoption updates it in place and ends the former controller's hold", async () => {
  const [key, second] = [vaultSecret("ours"), vaultSecret("second")];
  const sync = await site.prepare({ mapping: { key, second }, properties: { adopt: true } });
  const theirs = await foreignSecret(sync.name, { stringData: { key: "theirs", second: "second", other: "kept" } });
  await world.api.put(sync.id, sync.body);
  const { metadata } = (await sync.secret())!;
  expect([metadata.uid, metadata.ownerReferences]).toEqual([theirs?.metadata.uid, undefined]);
  expect(await sync.data()).toEqual({ key: "ours", second: "second", other: "kept" });

  await world.api.patch(sync.id, { properties: { objectSecretMapping: [{ sourcePath: key, targetKey: "key" }] } });
  expect(await sync.data()).toEqual({ key: "ours", other: "kept" });
});

test.each([
  ["TargetImmutable", { immutable: true }],
  ["TargetTypeMismatch", { type: "example.com/custom" }],
])("%s: a Secret that cannot be changed in place is never replaced", async (code, more) => {
  const sync = await site.prepare({ mapping: { key: vaultSecret("ours") }, properties: { adopt: true } });
  const theirs = await foreignSecret(sync.name, more);
  expect((await world.api.attempt("PUT", sync.id, sync.body)).error.code).toBe(code);
  expect(await sync.secret()).toEqual(theirs);
});

test("of syncs that race for one Secret exactly one wins, and adopt does not take it from a live owner", async () => {
  const properties = { targetName: unique("shared"), adopt: true };
  const syncs = await Promise.all(
    ["a", "b", "c"].map((value) => site.prepare({ mapping: { key: vaultSecret(value) }, properties })),
  );
  const ends = await Promise.all(syncs.map((sync) => world.api.attempt("PUT", sync.id, sync.body)));
  expect(ends.map((end) => end.error?.code ?? end.status).sort()).toEqual([
    "Succeeded",
    "TargetOwnedByAnother",
    "TargetOwnedByAnother",
  ]);
  const winner = ends.findIndex((end) => end.status === "Succeeded");
  const expected = { key: "abc"[winner] };

  await kubeRequest(east, "DELETE", `${site.secretsPath}/${properties.targetName}`);
  await expect.poll(() => site.data(properties.targetName)).toEqual(expected);
  await world.api.delete(syncs[(winner + 1) % 3].id);
  expect(await site.data(properties.targetName)).toEqual(expected);
});

test("a key that another controller adds stays through ten sweeps with no write, and through a rotation", async () => {
  const name = vaultSecret("first");
  const sync = await site.sync({ mapping: { key: name } });
  await edit(sync.name, { stringData: { dbname: "shop" } });
  const edited = await sync.secret();
  await sweeps(11, sync);
  expect(await sync.secret()).toEqual(edited);
  expect(await world.api.events(sync.id, "DriftRepaired")).toEqual([]);
  await world.rotate(name, "second");
  await expect.poll(sync.data).toEqual({ key: "second", dbname: "shop" });
});

test.each([
  ["deleted", (name: string) => kubeRequest(east, "DELETE", `${site.secretsPath}/${name}`)],
  ["edited", (name: string) => edit(name, { stringData: { key: "tampered" } })],
  [
    "emptied and stripped of its marks",
    (name: string) => edit(name, { data: null, metadata: { labels: null, annotations: null } }),
  ],
])("the sweep repairs a Secret that was %s", async (_, damage) => {
  const sync = await site.sync({ mapping: { key: vaultSecret("value") } });
  await damage(sync.name);
  await expect.poll(() => world.api.events(sync.id, "Secret.DriftRepaired")).toHaveLength(1);
  expect(await sync.data()).toEqual({ key: "value" });
});

test("Retain leaves the data, and a later sync may adopt it", async () => {
  const sync = await site.sync({ mapping: { key: vaultSecret("value") }, properties: { deletionPolicy: "Retain" } });
  await world.api.delete(sync.id);
  const retained = (await sync.secret())!;
  expect(await sync.data()).toEqual({ key: "value" });
  expect([retained.metadata.labels, retained.metadata.annotations]).toEqual([undefined, undefined]);

  const heir = ids.sync(world.group, unique("heir"));
  await world.api.put(heir, {
    ...sync.body,
    properties: { ...sync.body.properties, targetName: sync.name, adopt: true },
  });
  await sweeps(2, { status: async () => (await world.api.get(heir)).properties.status });
  expect((await sync.secret())?.metadata).toMatchObject({
    uid: retained.metadata.uid,
    annotations: { "fleetsync/owner": heir },
  });
});

test.each(["signed", "unsigned"])("a clone with %s marks needs adopt, and then both rotate", async (marks) => {
  const key = vaultSecret("first");
  const original = await site.sync({ mapping: { key } });
  const elsewhere = await addSite(world, east);
  const clone = await elsewhere.prepare({
    name: unique("clone"),
    mapping: { key },
    properties: { targetName: original.name },
  });
  const { labels, annotations } = (await original.secret())!.metadata;
  const copied = { ...annotations, ...(marks === "unsigned" && { "fleetsync/mark": undefined }) };
  for (const [{ secretsPath }, name] of [
    [elsewhere, original.name],
    [site, `${original.name}-copy`],
  ] as const) {
    const body = { metadata: { name, labels, annotations: copied }, stringData: { key: "first" } };
    expect((await kubeRequest(east, "POST", secretsPath, body)).status).toBe(201);
  }

  expect((await world.api.attempt("PUT", clone.id, clone.body)).error.code).toBe("TargetNotOwned");
  await world.api.patch(clone.id, { properties: { adopt: true } });
  await world.rotate(key, "second");
  await expect
    .poll(() => Promise.all([site, elsewhere].map(({ data }) => data(original.name))))
    .toEqual([{ key: "second" }, { key: "second" }]);

  await world.api.delete(original.id);
  await sweeps(2, clone);
  expect([await elsewhere.data(original.name), await site.data(`${original.name}-copy`)]).toEqual([
    { key: "second" },
    { key: "first" },
  ]);
});

test("a mark whose position is raised is put back, and bars nothing", async () => {
  const sync = await site.sync({ mapping: { key: vaultSecret("value") } });
  const mark = async () => (await sync.secret())!.metadata.annotations!["fleetsync/mark"];
  const raised = (await mark()).replace('"position":', '"position":9');
  await edit(sync.name, { metadata: { annotations: { "fleetsync/mark": raised } }, stringData: { key: "tampered" } });
  await expect.poll(sync.data).toEqual({ key: "value" });
  expect(await mark()).toContain('"position":10001');
});
