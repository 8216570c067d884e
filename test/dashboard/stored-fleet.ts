import { createHash, randomUUID } from "node:crypto";
import { join } from "node:path";
import { DATABASE_FILE } from "../../shared/backends/sqlite/backend.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import type { ErrorBody } from "../../shared/common/errors.ts";
import { keys } from "../../shared/engine/store/keys.ts";
import { commitInOrder } from "../../shared/engine/store/rows.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { BARE_CLUSTER } from "../authorization/support.ts";
import { ids, prepareSync, syncBody } from "../support/sites.ts";
import type { World } from "../support/world.ts";

export interface StoredFleet {
  clusters: string[];
  secrets: string[];
  /** What is wrong with the target, if anything. */
  problem(cluster: string, secret: string): ErrorBody | undefined;
}

/**
 * Stores every secret as delivered to every cluster, by copying real records. Nothing is delivered, and the copies
 * are in no index, so no sweep touches them.
 */
export async function storeFleet(world: World, { clusters, secrets, problem }: StoredFleet) {
  const { api, group } = world;
  const hostResourceId = await api.put(ids.cluster(group, "model"), BARE_CLUSTER);
  const location = { location: "westeurope", properties: { hostResourceId, namespace: "shop" } };
  const locationId = await api.put(ids.location(group, "model"), location);
  const model = await prepareSync(world, locationId, {
    mapping: { key: secrets[0] },
    objects: secrets,
  });
  await api.call("PUT", model.id, model.body);
  await world.stopInstances("SIGKILL");

  const store = openSqliteStore(systemRuntime(), join(world.data, DATABASE_FILE));
  const [cluster, sync] = await Promise.all(
    [hostResourceId, model.id].map((id) => store.get<any>(keys.resourceOf(id))),
  );
  const idle = { operation: undefined, problem: undefined, struggle: undefined, wakeAtMs: undefined };
  const copy = (from: any, id: string, change: object) => ({
    kind: "put" as const,
    key: keys.resourceOf(id),
    value: { ...from.value, ...idle, id, name: id.split("/").at(-1), uid: randomUUID(), ...change },
  });
  const now = new Date().toISOString();
  const writes = clusters.flatMap((name, index) => [
    copy(cluster, ids.cluster(group, name), { state: { connectivityStatus: "Connected", lastConnectivityTime: now } }),
    ...secrets.map((secret) => {
      const origins = [{ key: "key", name: secret, version: createHash("md5").update(secret).digest("hex") }];
      return copy(sync, ids.sync(group, `${secret}-${index}`), {
        spec: syncBody(locationId, model.className, { key: secret }, { targetName: secret }),
        place: { lane: ids.cluster(group, name).toLowerCase(), group: "shop" },
        problem: problem(name, secret),
        state: { delivered: { origins }, conditions: [{ type: "Ready", status: "True" }], deliveredAt: now },
      });
    }),
  ]);
  await commitInOrder(store, [...writes, ...[cluster!, sync!].map(({ key }) => ({ kind: "delete" as const, key }))]);
  await store.close();
  await world.start();
}
