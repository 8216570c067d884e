// From a cluster's id to its registration and a client, whatever its kind.

import { FleetsyncError } from "../common/errors.ts";
import { parseResourceId, sameText } from "../common/resource-id.ts";
import type { Reference } from "../engine/index.ts";
import type { ResourceContext } from "../framework/define.ts";
import { aksHosts } from "./aks/host.ts";
import { connectedHosts } from "./connected/host.ts";
import type { Host, HostKind, KubernetesHost } from "./host/host.ts";
import { nomadHosts } from "./nomad/host.ts";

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

/** The id of the resource that registers a cluster. References and watches must name this, not the cluster's own id. */
export function registrationId(clusterId: string): string {
  return hostKind(clusterId).registrationId?.(clusterId) ?? clusterId;
}

/**
 * A reference to the cluster's registration. References are matched as text, so the id that a user wrote is normalised
 * first.
 */
export function clusterReference(clusterId: string, field: string): Reference {
  return { id: registrationId(parseResourceId(clusterId).id), field };
}

/** Resolves to nothing when the cluster is no longer registered. */
export async function findHost(clusterId: string, context: ResourceContext): Promise<Host | undefined> {
  const registration = await context.store.get(registrationId(clusterId));
  return registration && hostKind(clusterId).open(registration, context);
}

export async function openHost(clusterId: string, context: ResourceContext): Promise<Host> {
  const host = await findHost(clusterId, context);
  if (host) return host;
  const problem = `The cluster '${clusterId}' is not registered.`;
  throw new FleetsyncError("ClusterNotRegistered", { problem, remedy: `Create '${registrationId(clusterId)}'.` });
}

/** Throws for a Nomad cluster. */
export function asKubernetes(host: Host): KubernetesHost {
  if (host.platform === "kubernetes") return host;
  throw new FleetsyncError("PlatformNotSupported", {
    problem: `The cluster '${host.name}' runs Nomad, not Kubernetes.`,
  });
}
