import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { createNamespace, type Cluster } from "../../sandbox/kubernetes.ts";
import { addSite } from "../support/sites.ts";
import { VAULT, type World } from "../support/world.ts";
import type { Bench } from "./context.ts";
import { watchSecrets, type Batch } from "./secret-watch.ts";
import { mustHold, newValue } from "./synced-fleet.ts";
import { untilIdle } from "./usage.ts";

const TARGETS = 1000;
const CONNECTIONS = 16;
/** Of the vault secret, the placement and each Secret. */
const NAME = "db";

interface Member {
  cluster: Cluster;
  namespaces: string[];
}

/** An unstaged placement that has put a Secret of 1 KiB in each of 1,000 namespaces on three API servers. */
export async function createPlacedFleet(bench: Bench, world: World) {
  const clusters = await bench.clusters();
  const watch = await watchSecrets(bench, clusters);
  bench.progress(`placing a Secret in ${TARGETS} namespaces`);
  const members = await createMembers(clusters);
  const batches = batchesOf(members);
  world.vault.setSecret(NAME, newValue());
  const id = await place(world, members);
  let revision = 1;
  await settle(world, id, revision);

  const vaultReads: number[] = [];
  async function rotate() {
    const value = newValue();
    const version = world.vault.setSecret(NAME, value);
    const readsBefore = world.vault.reads.length;
    const elapsedMs = await watch.timeWrites(batches, () => world.announce(version));
    await settle(world, id, ++revision);
    vaultReads.push(world.vault.reads.length - readsBefore);
    await mustHold(batches, value);
    return elapsedMs;
  }

  return { watch, batches, secretNames: [NAME], rotate, vaultReads };
}

/** New namespaces, as many as the targets, spread evenly. */
function createMembers(clusters: Cluster[]): Promise<Member[]> {
  const limit = pLimit(CONNECTIONS);
  return Promise.all(
    clusters.map(async (cluster, index) => {
      const length = Math.ceil((TARGETS - index) / clusters.length);
      const namespaces = await Promise.all(Array.from({ length }, () => limit(() => createNamespace(cluster))));
      return { cluster, namespaces };
    }),
  );
}

const batchesOf = (members: Member[]): Batch[] =>
  members.flatMap(({ cluster, namespaces }) => namespaces.map((namespace) => ({ cluster, namespace, names: [NAME] })));

/** Gives the placement's id. */
async function place(world: World, members: Member[]) {
  const { api, group } = world;
  const location = "westeurope";
  const fleetId = await api.put(`${group}/providers/Microsoft.ContainerService/fleets/bench`, { location });
  for (const { cluster } of members) {
    const { clusterId } = await addSite(world, cluster, { clusterWide: true });
    const properties = { clusterResourceId: clusterId, labels: { site: cluster.name } };
    await api.put(`${fleetId}/members/${cluster.name}`, { properties });
  }
  const overrides = members.map(({ cluster, namespaces }) => ({
    selector: { site: cluster.name },
    patch: { namespaces },
  }));
  const secret = { vault: VAULT, data: { password: NAME } };
  const properties = { fleetId, namespaces: members[0].namespaces, overrides: overrides.slice(1), secret };
  return api.put(`${group}/providers/FleetSync.Rollouts/placements/${NAME}`, { location, properties });
}

/** Waits until the rollout has ended and the service is quiet. */
async function settle(world: World, id: string, revision: number) {
  for (const deadlineMs = Date.now() + 600_000; ; await sleep(250)) {
    const { status } = (await world.api.get(id)).properties;
    if (status.revision === revision && status.state === "Completed") return untilIdle(world.instances[0]);
    if (["Failed", "RolledBack"].includes(status.state) || Date.now() > deadlineMs) {
      throw new Error(`Revision ${revision} did not complete: ${JSON.stringify(status)}`);
    }
  }
}
