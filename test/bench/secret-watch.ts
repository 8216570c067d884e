import { createInterface } from "node:readline";
import { Client } from "undici";
import { kubeRequest, type Cluster } from "../../sandbox/kubernetes.ts";
import type { Bench } from "./context.ts";

/** Some Secrets of one cluster. */
export interface Batch {
  cluster: Cluster;
  namespace: string;
  names: string[];
}

export type SecretWatch = Awaited<ReturnType<typeof watchSecrets>>;

const keyOf = (cluster: Cluster, namespace: string, name: string) => `${cluster.name}/${namespace}/${name}`;

/** One metadata watch per cluster. Every arm's end is seen through it, so that looking costs them all the same. */
export async function watchSecrets(bench: Bench, clusters: Cluster[]) {
  const listeners = new Set<(key: string) => void>();
  let writes = 0;
  for (const cluster of clusters) {
    const lines = await openWatch(bench, cluster);
    lines.on("line", (line) => {
      const { type, object } = JSON.parse(line);
      if (type !== "ADDED" && type !== "MODIFIED") return;
      writes++;
      for (const listener of listeners) listener(keyOf(cluster, object.metadata.namespace, object.metadata.name));
    });
  }

  /** The ms from calling `cause` until each of these Secrets has been written. */
  async function timeWrites(batches: Batch[], cause: () => Promise<unknown>, limitMs = 600_000) {
    const awaited = new Set(
      batches.flatMap(({ cluster, namespace, names }) => names.map((name) => keyOf(cluster, namespace, name))),
    );
    let listener!: (key: string) => void;
    let deadline!: NodeJS.Timeout;
    const ended = new Promise<number>((resolve, reject) => {
      listener = (key) => awaited.delete(key) && awaited.size === 0 && resolve(performance.now());
      deadline = setTimeout(() => reject(new Error(`${awaited.size} Secrets were never written.`)), limitMs);
    });
    listeners.add(listener);
    try {
      const startMs = performance.now();
      const [endMs] = await Promise.all([ended, cause()]);
      return endMs - startMs;
    } finally {
      clearTimeout(deadline);
      listeners.delete(listener);
    }
  }

  return { timeWrites, /** All seen so far, in any namespace. */ writes: () => writes };
}

async function openWatch(bench: Bench, cluster: Cluster) {
  const list = await kubeRequest<any>(cluster, "GET", "/api/v1/secrets?limit=1");
  const client = new Client(cluster.url, { connect: { ca: cluster.ca }, bodyTimeout: 0 });
  bench.defer(() => client.destroy());
  const { body } = await client.request({
    method: "GET",
    path: `/api/v1/secrets?watch=true&timeoutSeconds=86400&resourceVersion=${list.body.metadata.resourceVersion}`,
    headers: {
      authorization: `Bearer ${cluster.adminToken}`,
      accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
    },
  });
  // Cutting the connection is how a watch is ended.
  return createInterface({ input: body }).on("error", () => undefined);
}
