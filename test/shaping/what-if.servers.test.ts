import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { startClusterProxy, type ClusterProxy } from "../support/cluster-proxy.ts";
import { useWorld } from "../support/use-world.ts";
import { VAULT } from "../support/world.ts";
import { addWorkloadSite, expectNoLeak, MARKER, storeSecret } from "./support.ts";

const [east] = inject("clusters");
const world = useWorld();
let proxy: ClusterProxy;
let site: Awaited<ReturnType<typeof addWorkloadSite>>;
beforeAll(async () => {
  proxy = await startClusterProxy(east, inject("tls"));
  const clusterProperties = { allowedVaults: [{ name: VAULT, secretPrefixes: ["secret-"] }] };
  site = await addWorkloadSite(world, east, { via: proxy.cluster, clusterProperties });
});
afterAll(() => proxy.stop());

/** The changes, or the error's code. It also checks that asking changed nothing and showed no value. */
async function whatIf({ id, body }: { id: string; body: any }, more = {}) {
  const look = async () => [(await world.api.call("GET", id)).body?.properties, await world.api.events(id)];
  const before = await look();
  proxy.requests.length = 0;
  const reply = await world.api.call("POST", `${id}/whatIf`, { ...body, properties: { ...body.properties, ...more } });
  expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  expect(await look()).toEqual(before);
  expectNoLeak(world);
  return reply.status === 200 ? reply.body.changes : reply.body.error.code;
}

test("it tells what a PUT would create, change, remove and restart", async () => {
  const [a, b] = [storeSecret(world, MARKER), storeSecret(world, MARKER)];
  const app = await site.workload();
  const restart = [app.ref, { kind: "Deployment", name: "absent" }];
  const sync = await site.prepare({ mapping: { a, b }, properties: { restart, secretLabels: { team: "shop" } } });
  const target = expect.stringContaining(`Secret '${site.namespace}/${sync.name}'`);
  const restarts = [`Deployment/${app.ref.name}`];
  expect(await whatIf(sync)).toEqual([{ target, action: "Create", keys: ["a", "b"] }]);

  await world.api.put(sync.id, sync.body);
  world.vault.setSecret(a, MARKER);
  expect(await whatIf(sync, { forceSynchronization: "1" })).toEqual([]);
  for (const secretLabels of [{ team: "other" }, null]) {
    expect(await whatIf(sync, { secretLabels })).toEqual([{ target, action: "Change", keys: [] }]);
  }
  const objectSecretMapping = [{ sourcePath: a, targetKey: "a" }];
  expect(await whatIf(sync, { objectSecretMapping, templates: { c: "text" } })).toEqual([
    { target, action: "Change", keys: ["c"], restarts },
    { target, action: "Remove", keys: ["b"] },
  ]);
  world.vault.setSecret(b, `${MARKER} 2`);
  expect(await whatIf(sync)).toEqual([{ target, action: "Change", keys: ["b"], restarts }]);
});

test("it tells whether an adoption would change a byte", async () => {
  const [name, app] = [storeSecret(world, MARKER), await site.workload()];
  const sync = await site.prepare({ mapping: { pw: name }, properties: { restart: [app.ref] } });
  await site.foreignSecret(sync.name, { pw: MARKER, theirs: "stays" });
  expect(await whatIf(sync)).toBe("TargetNotOwned");
  expect(await whatIf(sync, { adopt: true })).toEqual([{ target: expect.any(String), action: "Adopt", keys: [] }]);
  world.vault.setSecret(name, "other");
  expect(await whatIf(sync, { adopt: true })).toMatchObject([{ keys: ["pw"], restarts: [expect.any(String)] }]);
});

test("it is refused where the sync would fail", async () => {
  const [allowed, forbidden] = [storeSecret(world, MARKER), world.vault.setSecret("forbidden", MARKER).name];
  const sync = await site.prepare({ mapping: { allowed, forbidden } });
  expect(await whatIf(sync)).toBe("VaultNotAllowed");
  expect(await whatIf(sync, { partialSync: true })).toMatchObject([{ action: "Create", keys: ["allowed"] }]);
  expect(world.vault.reads.filter(({ name }) => name === forbidden)).toEqual([]);
  const objectSecretMapping = [{ sourcePath: allowed, targetKey: "a", property: "a" }];
  expect(await whatIf(sync, { objectSecretMapping })).toBe("InvalidJsonValue");

  const owner = await site.sync({ mapping: { allowed } });
  expect(await whatIf(sync, { targetName: owner.name, adopt: true })).toBe("TargetOwnedByAnother");
});
