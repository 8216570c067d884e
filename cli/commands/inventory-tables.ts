import { sameText } from "../../shared/common/resource-id.ts";
import type { InventoryCluster, InventoryRollout } from "../../shared/resources/inventory/items.ts";
import type { InventoryTarget, Reason } from "../../shared/resources/inventory/items.ts";
import { state, table, type Line } from "../client/terminal.ts";
import { age } from "../client/text.ts";

function cause(reason: Reason | undefined): string {
  return reason ? `${reason.code}: ${reason.message}` : "";
}

export function clusterTable(clusters: readonly InventoryCluster[]): Line[] {
  const rows = clusters.map((each) => [
    each.name,
    state(each.connectivityStatus),
    each.kubernetesVersion ?? each.platform,
    age(each.lastConnectivityTime),
    cause(each.reason),
  ]);
  return table(rows, ["CLUSTER", "STATE", "VERSION", "SEEN", "CAUSE"]);
}

export function rolloutTable(rollouts: readonly InventoryRollout[]): Line[] {
  const rows = rollouts.map((each) => [
    each.name,
    state(each.state),
    String(each.revision ?? ""),
    Object.entries(each.memberCounts)
      .map(([name, count]) => `${count} ${name}`)
      .join(", "),
    cause(each.reason) || (each.awaitingApproval ? `The stage ${each.awaitingApproval} waits.` : (each.message ?? "")),
  ]);
  return table(rows, ["PLACEMENT", "STATE", "REVISION", "MEMBERS", "CAUSE"]);
}

const MAX_VERSIONS_SHOWN = 3;

function versionsOf({ objects }: InventoryTarget, only: string | undefined): string {
  if (only) return objects.flatMap(({ name, version }) => (sameText(name, only) ? (version ?? "none") : [])).join(" ");
  const shown = objects
    .slice(0, MAX_VERSIONS_SHOWN)
    .map(({ name, version }) => `${name}@${version?.slice(0, 8) ?? "none"}`);
  return [...shown, ...(objects.length > shown.length ? [`+${objects.length - shown.length}`] : [])].join(" ");
}

export function targetTable(targets: readonly InventoryTarget[], only?: string): Line[] {
  const order = ({ namespace, name, clusterName }: InventoryTarget): string => `${namespace}/${name} ${clusterName}`;
  const rows = targets
    .toSorted((a, b) => order(a).localeCompare(order(b)))
    .map((each) => [
      `${each.namespace}/${each.name}`,
      each.clusterName,
      state(each.state),
      versionsOf(each, only),
      age(each.behindSince),
      cause(each.reason),
    ]);
  return table(rows, ["SECRET", "CLUSTER", "STATE", "HOLDS", "BEHIND", "CAUSE"]);
}
