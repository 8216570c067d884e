import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { nomadCall, nomadRequest, type NomadAccess } from "../../sandbox/nomad.ts";
import { startEnterpriseStandIn } from "../support/nomad-enterprise.ts";
import { addNomadCluster, startNomadProxy, sweeps, useNomad } from "../support/nomad.ts";
import { startWorld, useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";
import { authMethod, KINDS, type KindCase } from "./kinds.ts";

const nomad = useNomad();
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
let standIn: Awaited<ReturnType<typeof startEnterpriseStandIn>>;
const clusters = { real: "", standIn: "" };

beforeAll(async () => {
  standIn = await startEnterpriseStandIn(inject("tls"));
  clusters.real = await addNomadCluster(world, nomad);
  clusters.standIn = await addNomadCluster(world, standIn);
  await world.api.put(`${clusters.real}/aclPolicies/base`, { properties: { rules: 'node { policy = "read" }' } });
  await world.api.put(`${clusters.real}/aclRoles/base`, { properties: { policies: [{ name: "base" }] } });
  await world.api.put(`${clusters.real}/aclAuthMethods/base`, { properties: authMethod });
});
afterAll(() => standIn.stop());

function subject(kind: KindCase, clusterId = kind.standIn ? clusters.standIn : clusters.real) {
  const access: NomadAccess = kind.standIn ? standIn : nomad;
  const name = unique("thing");
  const id = `${clusterId}/${kind.collection}/${name}`;
  const pathOf = (held: any) => `${kind.path}/${kind.listed ? held[kind.listed[1]] : name}`;
  /** Every object of that name. */
  async function all(): Promise<any[]> {
    const stubs = kind.listed ? await nomadCall<any[]>(access, "GET", kind.listed[0]) : [{ Name: name }];
    const named = stubs.filter((stub) => (stub.Name ?? stub.Description).startsWith(name));
    const replies = await Promise.all(named.map((stub) => nomadRequest(access, "GET", pathOf(stub))));
    return replies.filter(({ status }) => status === 200).map(({ body }) => body);
  }
  const write = (held: any) => nomadCall(access, ...(kind.write?.(held) ?? ["POST", pathOf(held), held]));
  return {
    id,
    name,
    clusterId,
    all,
    write,
    body: (n: number, more = {}) => ({ properties: { ...kind.properties(name, n), ...more } }),
    versions: async () => (await all()).map(kind.version),
    remove: async () => nomadCall(access, "DELETE", pathOf((await all())[0]) + (kind.removeQuery ?? "")),
    /** Makes another object like one that is gone. */
    remake: (held: any) =>
      kind.listed && !kind.write
        ? nomadCall(access, "POST", kind.path, { ...held, [kind.listed[1]]: undefined, ExpirationTime: undefined })
        : write(kind.listed ? { ...held, ID: undefined } : { ...held, ...(held.Meta && { Meta: null }) }),
  };
}

const actions = async (id: string, body: object) =>
  (await world.api.call("POST", `${id}/whatIf`, body)).body.changes.map(({ action }: any) => action);

describe.concurrent.each(KINDS)("$collection", (kind) => {
  test("is created, left alone, updated, repaired and deleted", async ({ expect }) => {
    const { id, clusterId, body, all, versions, write, remove } = subject(kind);
    expect(await actions(id, body(1))).toEqual(["Create"]);
    expect(await all()).toEqual([]);
    await world.api.put(id, body(1));
    const [created] = await all();
    expect(await versions()).toEqual([1]);

    expect(await actions(id, body(1))).toEqual([]);
    await world.api.put(id, body(1));
    await sweeps(world, clusterId, 1);
    expect(await all()).toEqual([created]);

    expect(await actions(id, body(2))).toEqual(["Change"]);
    await world.api.put(id, body(2));
    expect(await versions()).toEqual([2]);
    expect(await actions(id, body(2))).toEqual([]);
    const [updated] = await all();
    expect(updated.CreateIndex).toBe(created.CreateIndex);

    await write(kind.edit(updated));
    await expect.poll(versions, { interval: 250 }).toEqual([2]);
    await world.api.put(id, body(2));
    await remove();
    await expect.poll(versions, { interval: 250 }).toEqual([2]);
    await world.api.delete(id);
    expect(await all()).toEqual([]);
  });

  test("takes an object over only when told to, and never another resource's", async ({ expect }) => {
    const { id, name, clusterId, body, all, versions, remake } = subject(kind);
    await world.api.put(id, body(1));
    const [first] = await all();
    const rival = await world.api.attempt("PUT", `${id}-rival`, body(2, { nomadName: name, adopt: true }));
    expect(rival.error.code).toBe("TargetOwnedByAnother");
    await world.api.delete(`${id}-rival`);
    expect(await versions()).toEqual([1]);

    // The tombstone must leave alone even an exact copy.
    await world.api.delete(id);
    await remake(first);
    await sweeps(world, clusterId, 1);
    const [theirs] = await all();
    expect((await world.api.attempt("PUT", id, body(2))).error.code).toBe("TargetNotOwned");
    await world.api.delete(id);
    expect(await versions()).toEqual([1]);

    const adopting = body(2, { adopt: true, deletionPolicy: "Retain" });
    expect(await actions(id, adopting)).toEqual(["Adopt"]);
    await world.api.put(id, adopting);
    await world.api.delete(id);
    expect(await versions()).toEqual([2]);
    expect(await all()).toMatchObject([{ CreateIndex: theirs.CreateIndex }]);
  });

  test("makes one object when the reply to its create is lost", async ({ expect, onTestFinished }) => {
    const access = kind.standIn ? standIn : nomad;
    const proxy = await startNomadProxy(access, inject("tls"));
    onTestFinished(proxy.stop);
    const { id, body, versions } = subject(kind, await addNomadCluster(world, { ...access, url: proxy.url }));
    proxy.dropNextReply(isCreate);
    await world.api.put(id, body(1));
    expect(await versions()).toEqual([1]);
    expect(proxy.requests.filter(isCreate).length).toBeLessThanOrEqual(2);
    await world.api.delete(id);
    expect(await versions()).toEqual([]);
  });

  test("is repaired after an edit that follows its write at once", async ({ expect, onTestFinished }) => {
    const access = kind.standIn ? standIn : nomad;
    const proxy = await startNomadProxy(access, inject("tls"));
    onTestFinished(proxy.stop);
    const { id, body, all, versions, write } = subject(
      kind,
      await addNomadCluster(world, { ...access, url: proxy.url }),
    );
    await world.api.put(id, body(1));
    const update = proxy.holdNextReply(isCreate);
    const operation = world.api.put(id, body(2));
    await update.reached;
    await write(kind.edit((await all())[0]));
    update.release();
    await operation;
    await expect.poll(versions, { interval: 250 }).toEqual([2]);
    await world.api.delete(id);
  });
});

function isCreate({ method, path }: { method: string; path: string }) {
  return method !== "GET" && method !== "DELETE" && !/\/parse|\/plan|\/var\/fleetsync/.test(path);
}

test.for(["aclTokens", "aclBindingRules"])("an interrupted update of %s spares another's copy", async (collection) => {
  const proxy = await startNomadProxy(nomad, inject("tls"));
  onTestFinished(proxy.stop);
  const kind = KINDS.find((each) => each.collection === collection)!;
  const { id, body, all, remake } = subject(kind, await addNomadCluster(world, { ...nomad, url: proxy.url }));
  await world.api.put(id, body(2));
  const [model] = await all();
  await world.api.put(id, body(1));
  await remake({ ...model, SecretID: undefined });
  const theirs = (await all()).filter((held) => held.CreateIndex !== model.CreateIndex);
  expect(theirs).toHaveLength(1);

  proxy.dropNextReply(isCreate);
  await world.api.put(id, body(2));
  expect((await all()).map(kind.version)).toEqual([2, 2]);
  await world.api.delete(id);
  expect(await all()).toEqual(theirs);
});

test("a create that arrives after a crash and a delete is undone, and a doubled one is removed", async () => {
  const own = await startWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
  const proxy = await startNomadProxy(nomad, inject("tls"));
  const clusterId = await addNomadCluster(own, { ...nomad, url: proxy.url });
  const kindOf = (collection: string) => KINDS.find((kind) => kind.collection === collection)!;
  const doomed = ["namespaces", "aclTokens", "variables", "jobs"].map((name) => subject(kindOf(name), clusterId));
  const kept = subject(kindOf("aclBindingRules"), clusterId);
  const holds = [];
  for (const { id, body } of [...doomed, kept]) {
    holds.push(proxy.holdNext(isCreate));
    await own.api.call("PUT", id, body(1));
    await holds.at(-1)!.reached;
  }
  await own.stopInstances("SIGKILL");
  await own.start();
  for (const { id } of doomed) await own.api.delete(id);
  await own.api.put(kept.id, kept.body(1));
  const [original] = await kept.all();

  await own.stopInstances("SIGKILL");
  for (const hold of holds) hold.release();
  await expect.poll(kept.versions).toEqual([1, 1]);
  for (const { all } of doomed) await expect.poll(all).not.toEqual([]);
  await own.start();
  for (const { all } of doomed) await expect.poll(all).toEqual([]);
  await expect.poll(kept.all).toEqual([original]);
  await proxy.stop();
});

test.for(KINDS.filter((kind) => kind.standIn))("the real agent refuses $collection, with the reason", async (kind) => {
  const { id, body } = subject(kind, clusters.real);
  const { error } = await world.api.attempt("PUT", id, body(1));
  expect(error.code).toBe(kind.collection.startsWith("csi") ? "NomadPluginNotFound" : "NomadEnterpriseRequired");
  await world.api.delete(id);
});

test("a CSI volume gets its secrets, and only a created one is deleted at the provider", async () => {
  const [created, registered] = KINDS.slice(-2).map((kind) => subject(kind));
  for (const { id, name, body } of [created, registered]) {
    await world.api.put(id, body(1));
    await world.api.patch(id, { properties: { secrets: { key: "csi-marker-2" } } });
    expect(standIn.objects.get(`volume/csi/${name}`)).toMatchObject({
      PluginID: "disks",
      Secrets: { key: "csi-marker-2" },
      MountOptions: { FSType: "ext4", MountFlags: ["password=mount-marker"] },
    });
    await world.api.delete(id);
  }
  expect([created, registered].map(({ name }) => standIn.disks.has(`disk-${name}`))).toEqual([false, true]);
});

test("no write-only field shows in a reply, the log or the store", () => {
  expect([...world.api.replies, world.log(), world.storedText()].join()).not.toMatch(/(csi|mount|item)-marker/);
});
