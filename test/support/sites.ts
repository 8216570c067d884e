import { createNamespace, createServiceAccountKubeconfig, readSecret } from "../../sandbox/kubernetes.ts";
import type { Cluster, PolicyRule } from "../../sandbox/kubernetes.ts";
import { SECRET_RULES } from "../../shared/clusters/rbac.ts";
import { unique, VAULT, type World } from "./world.ts";

export { SECRET_RULES };

export const ids = {
  cluster: (group: string, name: string) => `${group}/providers/Microsoft.Kubernetes/connectedClusters/${name}`,
  location: (group: string, name: string) => `${group}/providers/Microsoft.ExtendedLocation/customLocations/${name}`,
  providerClass: (group: string, name: string) =>
    `${group}/providers/Microsoft.SecretSyncController/azureKeyVaultSecretProviderClasses/${name}`,
  sync: (group: string, name: string) => `${group}/providers/Microsoft.SecretSyncController/secretSyncs/${name}`,
};

/** A name stands for that secret with no options. */
export type ObjectEntry = string | Record<string, string | number>;

export function objectsYaml(entries: ObjectEntry[]) {
  const lines = entries.flatMap((entry) => {
    const fields = { objectType: "secret", ...(typeof entry === "string" ? { objectName: entry } : entry) };
    return ["  - |", ...Object.entries(fields).map(([key, value]) => `    ${key}: ${value}`)];
  });
  return ["array:", ...lines, ""].join("\n");
}

export function classBody(world: World, objects: ObjectEntry[], properties: object = {}) {
  const identity = { clientId: world.app.clientId, tenantId: world.entra.tenantId };
  return {
    location: "westeurope",
    properties: { keyvaultName: VAULT, ...identity, objects: objectsYaml(objects), ...properties },
  };
}

/** `mapping` goes from target key to source path. */
export function syncBody(
  locationId: string,
  className: string,
  mapping: Record<string, string>,
  properties: object = {},
) {
  return {
    location: "westeurope",
    extendedLocation: { type: "CustomLocation", name: locationId },
    properties: {
      secretProviderClassName: className,
      serviceAccountName: "app",
      kubernetesSecretType: "Opaque",
      objectSecretMapping: Object.entries(mapping).map(([targetKey, sourcePath]) => ({ sourcePath, targetKey })),
      ...properties,
    },
  };
}

export interface SyncSpec {
  name?: string;
  mapping: Record<string, string>;
  /** Default: the secrets that the mapping names. */
  objects?: ObjectEntry[];
  properties?: object;
  classProperties?: object;
}

/** Makes a provider class, and describes a sync on it that is not yet sent. */
export async function prepareSync(world: World, locationId: string, spec: SyncSpec) {
  const { name = unique("sync"), mapping, objects = [...new Set(Object.values(mapping))] } = spec;
  const className = unique("class");
  const classId = await world.api.put(
    ids.providerClass(world.group, className),
    classBody(world, objects, spec.classProperties),
  );
  const id = ids.sync(world.group, name);
  const status = async () => (await world.api.get(id)).properties.status;
  const condition = async (type: string) => (await status()).conditions.find((each: any) => each.type === type);
  return {
    id,
    name,
    classId,
    className,
    body: syncBody(locationId, className, mapping, spec.properties),
    status,
    condition,
  };
}

export interface SiteOptions {
  /** Where fleetsync is told that the cluster is, such as a proxy's `cluster`. */
  via?: Cluster;
  rules?: PolicyRule[];
  clusterWide?: boolean;
  clusterProperties?: object;
}

export type Site = Awaited<ReturnType<typeof addSite>>;

/** A new namespace, registered as a cluster with a least-privilege account confined to it, and a custom location. */
export async function addSite(world: World, cluster: Cluster, options: SiteOptions = {}) {
  const { via = cluster, rules = SECRET_RULES, clusterWide } = options;
  const namespace = await createNamespace(cluster);
  const kubeconfig = await createServiceAccountKubeconfig(via, { namespace, name: "fleetsync", rules, clusterWide });
  const clusterId = await world.api.put(ids.cluster(world.group, unique(cluster.name)), {
    location: "westeurope",
    properties: { kubeconfig, allowedVaults: [{ name: VAULT }], ...options.clusterProperties },
  });
  const locationId = await world.api.put(ids.location(world.group, namespace), {
    location: "westeurope",
    properties: { hostResourceId: clusterId, namespace },
  });
  const secret = (name: string) => readSecret(cluster, namespace, name);
  /** The Secret's data as text, or nothing when it is absent. */
  async function data(name: string) {
    const found = await secret(name);
    return found && Object.fromEntries(Object.entries(found.data).map(([key, value]) => [key, value.toString()]));
  }
  async function prepare(spec: SyncSpec) {
    const sync = await prepareSync(world, locationId, spec);
    return { ...sync, secret: () => secret(sync.name), data: () => data(sync.name) };
  }
  /** A class and a sync, which must succeed. */
  async function sync(spec: SyncSpec) {
    const prepared = await prepare(spec);
    await world.api.put(prepared.id, prepared.body);
    return prepared;
  }
  const secretsPath = `/api/v1/namespaces/${namespace}/secrets`;
  return { cluster, namespace, kubeconfig, clusterId, locationId, secretsPath, secret, data, prepare, sync };
}
