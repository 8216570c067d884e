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

/** Decides for a cluster at rest that is not past the target. `offered` has each pool's image, by pool name. */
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

  // A failed upgrade leaves the version at the target, and the same PUT again is its remedy.
  const unfinished = [cluster.properties, ...(target.type === "Full" ? poolsOf(cluster) : [])].some((part) =>
    hasFailed(part.provisioningState),
  );
  const needsPut =
    compareToTarget(controlPlaneVersion(cluster), version) < 0 || poolsOf(cluster).some(behind) || unfinished;
  return needsPut ? { body: withVersion(cluster, version, target.type === "Full"), pools: [] } : { pools };
}

/** AKS ignores an alias for the minor that a cluster already has, so its pools are given the exact patch. */
function targetVersion(cluster: ManagedCluster, { kubernetesVersion }: UpgradeTarget): string | undefined {
  const current = controlPlaneVersion(cluster);
  return kubernetesVersion && compareToTarget(current, kubernetesVersion) === 0 ? current : kubernetesVersion;
}

/** A list of images that misses the cluster is a mistake, and so is one that misses a pool which gets a new image. */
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

/** A pool that changes version is given the offered image too, so that must be the wanted one as well. */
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

/** All that was read goes back, since AKS resets some settings that a PUT omits. */
function withVersion(cluster: ManagedCluster, version: string, withPools: boolean): ManagedCluster {
  // The principal's secret is never returned, and AKS refuses a profile without it.
  const { servicePrincipalProfile, agentPoolProfiles, ...properties } = cluster.properties;
  const pools = agentPoolProfiles?.map(({ nodeImageVersion, ...pool }): AgentPool => {
    // `creationData` would tie the new nodes to an old snapshot.
    return withPools ? { ...pool, orchestratorVersion: version, creationData: undefined } : pool;
  });
  return { ...cluster, properties: { ...properties, kubernetesVersion: version, agentPoolProfiles: pools } };
}
