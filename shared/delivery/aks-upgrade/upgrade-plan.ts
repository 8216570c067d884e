// The pure part of an AKS upgrade: given a cluster and the target, which writes are still needed.

import { FleetsyncError } from "../../common/errors.ts";
import { sameText } from "../../common/resource-id.ts";
import { hasFailed, type AgentPool, type ManagedCluster } from "../../providers/aks/wire.ts";
import { compareToTarget } from "./versions.ts";

export interface UpgradeTarget {
  type: "Full" | "ControlPlaneOnly" | "NodeImageOnly";
  kubernetesVersion?: string;
  /** The image that a pool should get, given the one on offer. Nothing means that its image is left alone. */
  wantedImage(offered: string): string | undefined;
}

/** The next writes: a cluster to PUT, or else the pools to give a new image. With neither, the target is reached. */
export interface UpgradeWork {
  body?: ManagedCluster;
  pools: AgentPool[];
}

export function controlPlaneVersion({ properties }: ManagedCluster): string {
  return properties.currentKubernetesVersion ?? properties.kubernetesVersion;
}

export function poolsOf(cluster: ManagedCluster): AgentPool[] {
  return cluster.properties.agentPoolProfiles ?? [];
}

/**
 * For a cluster with no operation in progress, and no newer than the target. `offered` has the image that AKS would
 * give each pool now, by pool name.
 */
export function planUpgrade(
  cluster: ManagedCluster,
  target: UpgradeTarget,
  offered: ReadonlyMap<string, string>,
): UpgradeWork {
  const version = targetVersion(cluster, target);
  const behind = (pool: AgentPool): boolean =>
    target.type === "Full" &&
    version !== undefined &&
    compareToTarget(pool.currentOrchestratorVersion ?? pool.orchestratorVersion ?? version, version) < 0;
  const reimaged = (pool: AgentPool): boolean =>
    behind(pool) || (target.type === "Full" && hasFailed(pool.provisioningState));
  requireWantedImages(poolsOf(cluster), target, offered, reimaged);
  const pools = poolsOf(cluster).filter((pool) => needsImage(pool, target, offered.get(pool.name), behind(pool)));
  if (version === undefined) return { pools };

  // After a failed upgrade AKS already reports the target version. Sending the same PUT again is how it is resumed.
  const unfinished = [cluster.properties, ...(target.type === "Full" ? poolsOf(cluster) : [])].some((part) =>
    hasFailed(part.provisioningState),
  );
  const needsPut =
    compareToTarget(controlPlaneVersion(cluster), version) < 0 || poolsOf(cluster).some(behind) || unfinished;
  return needsPut ? { body: withVersion(cluster, version, target.type === "Full"), pools: [] } : { pools };
}

/**
 * AKS does nothing when it is given a minor version, such as `1.35`, that the control plane already has. So pools that
 * lag are given the control plane's exact patch version.
 */
function targetVersion(cluster: ManagedCluster, { kubernetesVersion }: UpgradeTarget): string | undefined {
  const current = controlPlaneVersion(cluster);
  return kubernetesVersion && compareToTarget(current, kubernetesVersion) === 0 ? current : kubernetesVersion;
}

/**
 * Throws if `customNodeImageVersions` has an image for none of the cluster's pools, or lacks one for a pool that this
 * upgrade will reimage anyway.
 */
function requireWantedImages(
  pools: AgentPool[],
  target: UpgradeTarget,
  offered: ReadonlyMap<string, string>,
  reimaged: (pool: AgentPool) => boolean,
): void {
  const unlisted = pools.filter(({ name }) => {
    const image = offered.get(name);
    return !!image && !target.wantedImage(image);
  });
  const pool = unlisted.length === pools.length ? unlisted[0] : unlisted.find(reimaged);
  if (!pool) return;
  throw new FleetsyncError("NodeImageNotOffered", {
    problem: `The pool '${pool.name}' is offered '${offered.get(pool.name)}', and customNodeImageVersions has no image of that family.`,
    remedy: "Create a run that lists an image of that family, or skip the member.",
  });
}

/**
 * Whether the pool needs the wanted image. AKS can only install the one on offer, also when it reimages a pool for a
 * new Kubernetes version, so this throws if the two differ.
 */
function needsImage(pool: AgentPool, target: UpgradeTarget, offered: string | undefined, reimaged: boolean): boolean {
  const wanted = offered && target.wantedImage(offered);
  if (!wanted) return false;
  const needed = reimaged || !sameText(pool.nodeImageVersion ?? "", wanted) || hasFailed(pool.provisioningState);
  if (!needed || sameText(wanted, offered)) return needed;
  throw new FleetsyncError("NodeImageNotOffered", {
    problem: `The pool '${pool.name}' should get the image '${wanted}', but its region offers only '${offered}'.`,
    remedy: "AKS cannot be told which image to use. Start the run again once that one is on offer, or skip the member.",
  });
}

/** The body of the PUT. It repeats all that was read, since AKS resets some settings that a PUT omits. */
function withVersion(cluster: ManagedCluster, version: string, withPools: boolean): ManagedCluster {
  // The principal's secret is never returned, and AKS refuses a profile without it.
  const { servicePrincipalProfile, agentPoolProfiles, ...properties } = cluster.properties;
  const pools = agentPoolProfiles?.map(({ nodeImageVersion, ...pool }): AgentPool => {
    // `creationData` would tie the new nodes to an old snapshot.
    return withPools ? { ...pool, orchestratorVersion: version, creationData: undefined } : pool;
  });
  return { ...cluster, properties: { ...properties, kubernetesVersion: version, agentPoolProfiles: pools } };
}
