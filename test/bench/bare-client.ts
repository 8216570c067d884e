import pLimit from "p-limit";
import { Pool } from "undici";
import { createNamespace, createServiceAccount, type Cluster } from "../../sandbox/kubernetes.ts";
import { groupBy } from "../../shared/common/collections.ts";
import { SECRET_RULES } from "../support/sites.ts";
import type { Bench } from "./context.ts";
import type { Batch } from "./secret-watch.ts";

const CONNECTIONS = 16;

/**
 * The floor: a kept-alive client that only applies Secrets, as a ServiceAccount, and asks for metadata alone in reply.
 * It writes as many as `like` has, on the same clusters, in as many namespaces of its own.
 */
export async function createBareClient(bench: Bench, like: Batch[]) {
  const limit = pLimit(CONNECTIONS);
  const batches = await Promise.all(
    like.map(async (batch) => ({ ...batch, namespace: await limit(() => createNamespace(batch.cluster)) })),
  );
  const connections = new Map<Cluster, { token: string; pool: Pool }>();
  for (const [cluster, [{ namespace }, ...more]] of groupBy(batches, (batch) => batch.cluster)) {
    const account = { namespace, name: "bare", rules: SECRET_RULES, clusterWide: more.length > 0 };
    const pool = new Pool(cluster.url, { connections: CONNECTIONS, connect: { ca: cluster.ca } });
    bench.defer(() => pool.destroy());
    connections.set(cluster, { token: await createServiceAccount(cluster, account), pool });
  }

  async function applyOne({ cluster, namespace }: Batch, name: string, data: object) {
    const { token, pool } = connections.get(cluster)!;
    const { statusCode, body } = await pool.request({
      method: "PATCH",
      path: `/api/v1/namespaces/${namespace}/secrets/${name}?fieldManager=bare&force=true`,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/apply-patch+yaml",
        accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
      },
      body: JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name }, type: "Opaque", data }),
    });
    const text = await body.text();
    if (statusCode >= 300) throw new Error(`The bare client got ${statusCode}: ${text}`);
  }

  async function apply(value: string) {
    const data = { password: Buffer.from(value).toString("base64") };
    await Promise.all(batches.flatMap((batch) => batch.names.map((name) => applyOne(batch, name, data))));
  }

  return { batches, apply };
}
