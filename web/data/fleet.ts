import type { InventoryCluster, InventoryRollout, InventoryTarget } from "../../shared/resources/inventory/items.ts";
import type { Api } from "./api.ts";
import { byName } from "./format.ts";
import { usePoll } from "./use-poll.ts";

/** So that an open page lists about 250 items a second, well within what Table Storage allows the whole service. */
export const PAUSE_PER_ROW_MS = 4;

export interface Fleet {
  clusters: InventoryCluster[];
  rollouts: InventoryRollout[];
  targets: InventoryTarget[];
}

export function useFleet(api: Api): { fleet?: Fleet; error?: string; refresh: () => void } {
  const list = async <Item extends { name: string }>(kind: string): Promise<Item[]> =>
    (await api.list<Item>(`/inventory?kind=${kind}`)).sort(byName);
  const pause = (items: unknown[]): number => items.length * PAUSE_PER_ROW_MS;
  const clusters = usePoll("clusters", () => list<InventoryCluster>("cluster"), pause);
  const rollouts = usePoll(
    "rollouts",
    () => list<InventoryRollout>("rollout"),
    (items) => items.reduce((sum, rollout) => sum + memberCount(rollout), 0) * PAUSE_PER_ROW_MS,
  );
  const targets = usePoll("targets", () => list<InventoryTarget>("target"), pause);
  return {
    fleet:
      clusters.data && rollouts.data && targets.data
        ? { clusters: withOutages(clusters.data, targets.data), rollouts: rollouts.data, targets: targets.data }
        : undefined,
    error: clusters.error ?? rollouts.error ?? targets.error,
    refresh() {
      rollouts.refresh();
      targets.refresh();
    },
  };
}

/** A cluster is probed once a sweep, so a delivery is often the first to know that it has gone. */
function withOutages(clusters: InventoryCluster[], targets: InventoryTarget[]): InventoryCluster[] {
  const cutOff = targets.filter(({ reason }) => reason?.code === "ClusterUnreachable");
  const reasons = new Map(cutOff.map(({ clusterId, reason }) => [clusterId, reason]));
  return clusters.map((cluster) => {
    const reason = cluster.connectivityStatus === "Connected" && reasons.get(cluster.id);
    return reason ? { ...cluster, connectivityStatus: "Offline", reason } : cluster;
  });
}

export function memberCount({ memberCounts }: InventoryRollout): number {
  return Object.values(memberCounts).reduce((sum, count) => sum + count, 0);
}

export function isFaulty({ state }: InventoryTarget): boolean {
  return state === "Stale" || state === "Failed";
}

export function isUnreachable({ connectivityStatus }: InventoryCluster): boolean {
  return connectivityStatus === "Offline" || connectivityStatus === "Expired";
}

export function isOpen({ state }: InventoryRollout): boolean {
  return state !== "Completed";
}
