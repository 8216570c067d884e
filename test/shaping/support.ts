import { expect } from "vitest";
import { kubeRequest, type Cluster } from "../../sandbox/kubernetes.ts";
import { WORKLOAD_RULES } from "../../shared/clusters/rbac.ts";
import { addSite, SECRET_RULES, type SiteOptions } from "../support/sites.ts";
import { changes, unique, type World } from "../support/world.ts";

export const MARKER = "hunter2-marker!";

export const RESTART_RULES = [...SECRET_RULES, ...WORKLOAD_RULES];

export const inDays = (days: number) => new Date(Math.floor(Date.now() / 1000 + days * 86_400) * 1000);

/** Stores a value under a new name, and gives the name. */
export function storeSecret(world: World, value: string, properties = {}) {
  return world.vault.setSecret(unique("secret"), value, properties).name;
}

/** Waits until a whole sweep has begun and ended. The sync must be a healthy one. */
export const sweeps = (sync: { status(): Promise<any> }) =>
  changes(3, async () => (await sync.status()).lastVerifiedAt);

export function expectNoLeak(world: World, part = MARKER.slice(0, 7)) {
  for (const text of [world.log(), world.storedText(), world.api.replies.join()]) expect(text).not.toContain(part);
}

async function create(cluster: Cluster, path: string, body: object) {
  const reply = await kubeRequest<any>(cluster, "POST", path, body);
  expect(reply.status).toBe(201);
  return reply.body;
}

export async function createWorkload(
  cluster: Cluster,
  namespace: string,
  { kind = "Deployment", name = unique("app"), spec = {} },
) {
  const collection = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s`;
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "app" }] } };
  await create(cluster, collection, {
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  });
  const path = `${collection}/${name}`;
  const read = async () => (await kubeRequest<any>(cluster, "GET", path)).body;
  /** Reports its present version healthy, as its controller would. */
  async function reportRolled(counts: object = {}) {
    const observedGeneration = (await read()).metadata.generation;
    const status = {
      observedGeneration,
      replicas: 1,
      updatedReplicas: 1,
      readyReplicas: 1,
      availableReplicas: 1,
      ...counts,
    };
    expect((await kubeRequest(cluster, "PATCH", `${path}/status`, { status })).status).toBe(200);
  }
  return { ref: { kind, name }, path, read, reportRolled, rolls: async () => (await read()).metadata.generation - 1 };
}

/** A site in which fleetsync may restart workloads, and the test may make them. */
export async function addWorkloadSite(world: World, cluster: Cluster, options: SiteOptions = {}) {
  const site = await addSite(world, cluster, { rules: RESTART_RULES, ...options });
  const workload = (kind = "Deployment", name?: string) => createWorkload(cluster, site.namespace, { kind, name });
  /** A Secret as External Secrets Operator leaves it. */
  function foreignSecret(name: string, stringData: Record<string, string>) {
    const owner = { apiVersion: "external-secrets.io/v1", kind: "ExternalSecret", name, uid: crypto.randomUUID() };
    const metadata = { name, labels: { theirs: "yes" }, ownerReferences: [{ ...owner, controller: true }] };
    return create(cluster, site.secretsPath, { metadata, stringData });
  }
  return { ...site, workload, foreignSecret };
}
