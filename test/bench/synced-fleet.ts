import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import { readSecret, type Cluster } from "../../sandbox/kubernetes.ts";
import { addSite, classBody, ids, syncBody, type SiteOptions } from "../support/sites.ts";
import { unique, type World } from "../support/world.ts";
import { createBareClient } from "./bare-client.ts";
import type { Bench } from "./context.ts";
import { watchSecrets, type Batch, type SecretWatch } from "./secret-watch.ts";
import { untilIdle } from "./usage.ts";

/** 1 KiB. */
export const newValue = () => randomBytes(512).toString("hex");

export interface SyncedFleetOptions {
  /** How many syncs, spread evenly over the clusters. */
  count: number;
  /** How many vault secrets they share, in turn. */
  vaultSecrets?: number;
  /** Default: a new one on SQLite. */
  world?: World;
  /** Default: all three. */
  clusters?: Cluster[];
  /** Default: a new one. Share it among fleets that are compared. */
  watch?: SecretWatch;
  site?: (cluster: Cluster) => SiteOptions;
  /** How long the service must be idle before the next step. Default: a second. */
  quietMs?: number;
}

export type SyncedFleet = Awaited<ReturnType<typeof createSyncedFleet>>;

/** Syncs that have all been delivered, in one namespace of each cluster, by a least-privilege ServiceAccount. */
export async function createSyncedFleet(bench: Bench, options: SyncedFleetOptions) {
  const { count, vaultSecrets = 1 } = options;
  const clusters = options.clusters ?? (await bench.clusters());
  const world = options.world ?? (await bench.createWorld());
  const watch = options.watch ?? (await watchSecrets(bench, clusters));
  const sites = await Promise.all(clusters.map((cluster) => addSite(world, cluster, options.site?.(cluster))));

  // Each vault secret has a class of the same name.
  const secretNames = Array.from({ length: vaultSecrets }, () => unique("db"));
  for (const name of secretNames) {
    world.vault.setSecret(name, newValue());
    await world.api.put(ids.providerClass(world.group, name), classBody(world, [name]));
  }

  const stem = unique("sync");
  const syncs = Array.from({ length: count }, (_, index) => ({
    name: `${stem}-${index}`,
    id: ids.sync(world.group, `${stem}-${index}`),
    site: sites[index % sites.length],
    secretName: secretNames[index % vaultSecrets],
  }));
  const batchesOf = (chosen: typeof syncs): Batch[] =>
    sites.map((site) => ({
      cluster: site.cluster,
      namespace: site.namespace,
      names: chosen.filter((sync) => sync.site === site).map(({ name }) => name),
    }));
  const settle = () => Promise.all(world.instances.map((instance) => untilIdle(instance, options.quietMs)));

  bench.progress(`creating ${count} syncs`);
  async function send({ id, site, secretName }: (typeof syncs)[number]) {
    const reply = await world.api.call("PUT", id, syncBody(site.locationId, secretName, { password: secretName }));
    if (reply.status !== 201) throw new Error(`A sync was refused: ${reply.text}`);
  }
  const limit = pLimit(16);
  await watch.timeWrites(batchesOf(syncs), () => Promise.all(syncs.map((sync) => limit(send, sync))));
  await settle();

  const [rotated] = secretNames;
  const batches = batchesOf(syncs.filter((sync) => sync.secretName === rotated));
  const vaultReads: number[] = [];

  /** Rotates the first vault secret. Gives the ms from its event until the last of `awaited` is written. */
  async function rotate(awaited: Batch[] = batches) {
    const value = newValue();
    const version = world.vault.setSecret(rotated, value);
    const readsBefore = world.vault.reads.length;
    const elapsedMs = await watch.timeWrites(awaited, () => world.announce(version));
    await settle();
    vaultReads.push(world.vault.reads.length - readsBefore);
    await mustHold(awaited, value);
    return elapsedMs;
  }

  return { world, watch, sites, syncs, secretNames, batches, rotate, settle, /** Of each rotation. */ vaultReads };
}

/** An arm for `interleave`: the bare client applies as many Secrets as `batches` has. */
export async function createBareArm(bench: Bench, { watch, batches }: { watch: SecretWatch; batches: Batch[] }) {
  const bare = await createBareClient(bench, batches);
  const arm = () => watch.timeWrites(bare.batches, () => bare.apply(newValue()));
  // So that the timed rounds update, as a rotation does.
  await arm();
  return arm;
}

/** The watch sees no values, so look at one Secret of each batch. */
export async function mustHold(batches: Batch[], value: string) {
  for (const { cluster, namespace, names } of batches.filter((batch) => batch.names.length)) {
    const secret = await readSecret(cluster, namespace, names.at(-1)!);
    if (secret?.data.password.toString() !== value) throw new Error(`'${cluster.name}' does not hold the new value.`);
  }
}
