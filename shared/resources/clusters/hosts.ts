import { FleetsyncError, type ErrorBody } from "../../common/errors.ts";
import { parseResourceId, sameText } from "../../engine/resource-id.ts";
import type { Outcome, Reference, Resource } from "../../engine/resource-type.ts";
import type { KubernetesClient } from "../../providers/kubernetes/client.ts";
import type { NomadClient } from "../../providers/nomad/client.ts";
import { aksHosts } from "../aks/host.ts";
import type { ResourceContext } from "../define.ts";
import { nomadHosts } from "../nomad/host.ts";
import type { AllowedVaults } from "./allowed-vaults.ts";
import { CONNECTED_CLUSTERS, type ConnectedCluster } from "./connected-schema.ts";
import { connect } from "./connection.ts";
import { probe } from "./probe.ts";

interface HostBase {
  id: string;
  name: string;
  /** Changes whenever the way of reaching the cluster may have. */
  revision: string;
  allowedVaults: AllowedVaults;
}

export interface KubernetesHost extends HostBase {
  platform: "kubernetes";
  client: KubernetesClient;
}

export interface NomadHost extends HostBase {
  platform: "nomad";
  client: NomadClient;
  /** A keyed hash, which may be stored in the cluster. */
  digest: (data: string) => Promise<string>;
}

/** A cluster that things can be delivered to, of whatever kind. */
export type Host = KubernetesHost | NomadHost;

interface Reachability {
  connectivityStatus: string;
  /** Why nothing can be delivered to a cluster that is still of use, as an AKS cluster is for upgrades. */
  deliveryError?: ErrorBody;
}

/** One kind of cluster. `Registration` is the stored resource that opens such a cluster to fleetsync. */
export interface HostKind<Registration extends Resource<unknown> = Resource<unknown>> {
  /** The type in the cluster's id. */
  type: string;
  platform: Host["platform"];
  /** Default: the cluster's own id. */
  registrationId?(clusterId: string): string;
  /** Whether the cluster answers and accepts its credential. It changes nothing, so `doctor` can ask too. */
  probe(registration: Registration, context: ResourceContext): Promise<Outcome<Reachability>>;
  open(registration: Registration, context: ResourceContext): Promise<Host>;
}

const connectedHosts: HostKind<ConnectedCluster> = {
  type: CONNECTED_CLUSTERS,
  platform: "kubernetes",
  probe,
  open: async (cluster, context) => ({
    platform: "kubernetes",
    id: cluster.id,
    name: cluster.name,
    revision: `${cluster.uid} ${cluster.generation} ${cluster.state?.credentialVersion}`,
    allowedVaults: cluster.spec.properties.allowedVaults,
    client: await connect(cluster, context),
  }),
};

const HOST_KINDS: readonly HostKind[] = [connectedHosts, aksHosts, nomadHosts];

export const HOST_TYPES = HOST_KINDS.map((kind) => kind.type);

export function isHostType(type: string): boolean {
  return HOST_TYPES.some((hostType) => sameText(hostType, type));
}

export function hostKind(clusterId: string): HostKind {
  const { type } = parseResourceId(clusterId);
  const kind = HOST_KINDS.find((candidate) => sameText(candidate.type, type));
  if (kind) return kind;
  throw new FleetsyncError("InvalidResourceType", {
    problem: `'${clusterId}' is not a cluster that fleetsync can reach.`,
  });
}

/** The resource to refer to, and to watch, for a cluster. */
export function registrationId(clusterId: string): string {
  return hostKind(clusterId).registrationId?.(clusterId) ?? clusterId;
}

/** For `references`. References are matched as text, so an id that a user wrote must first lose its stray slashes. */
export function clusterReference(clusterId: string, field: string): Reference {
  return { id: registrationId(parseResourceId(clusterId).id), field };
}

/** Resolves to nothing when the cluster is no longer registered. */
export async function findHost(clusterId: string, context: ResourceContext): Promise<Host | undefined> {
  const registration = await context.get(registrationId(clusterId));
  return registration && hostKind(clusterId).open(registration, context);
}

export async function openHost(clusterId: string, context: ResourceContext): Promise<Host> {
  const host = await findHost(clusterId, context);
  if (host) return host;
  const problem = `The cluster '${clusterId}' is not registered.`;
  throw new FleetsyncError("ClusterNotRegistered", { problem, remedy: `Create '${registrationId(clusterId)}'.` });
}

/** For what only Kubernetes has. */
export function asKubernetes(host: Host): KubernetesHost {
  if (host.platform === "kubernetes") return host;
  throw new FleetsyncError("PlatformNotSupported", {
    problem: `The cluster '${host.name}' runs Nomad, not Kubernetes.`,
  });
}
