import { groupBy } from "../../shared/common/collections.ts";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { sameText } from "../../shared/common/resource-id.ts";
import type { InventoryCluster, InventoryItem, InventoryRollout } from "../../shared/resources/inventory/items.ts";
import type { InventoryTarget, Reason } from "../../shared/resources/inventory/items.ts";
import { Service } from "../client/service.ts";
import { printData, say, state, table, warningLines, type Format, type Line } from "../client/terminal.ts";
import { age, counted } from "../client/text.ts";

export async function status({ stale, output }: { stale?: boolean; output: Format }): Promise<void> {
  const all = await new Service().list<InventoryItem>("/inventory");
  const items = stale ? all.filter(needsAttention) : all;
  if (stale && items.length > 0) process.exitCode = 2;
  if (output !== "table") return printData(items, output);
  const targets = all.filter((item) => item.kind === "target");
  const tables = [
    clusterTable(items.filter((item) => item.kind === "cluster")),
    rolloutTable(items.filter((item) => item.kind === "rollout")),
    targetTable(items.filter((item) => item.kind === "target")),
  ];
  // Also those of rollouts that `--stale` leaves out, since a warning is about one that looks well.
  const warnings = all.flatMap((item) =>
    item.kind === "rollout" ? warningLines(item.warnings, `${item.name}: `) : [],
  );
  say([
    ...tables.filter((lines) => lines.length > 1).flatMap((lines) => [...lines, ""]),
    ...warnings,
    summary(targets),
  ]);
}

/** A target that waits for its stage, or whose delivery is under way, is where it should be. */
function needsAttention(item: InventoryItem): boolean {
  if (item.kind === "cluster") return item.connectivityStatus === "Offline" || item.connectivityStatus === "Expired";
  return ["Stale", "Failed", "RolledBack"].includes(item.state);
}

export async function where(secret: string, { output }: { output: Format }): Promise<void> {
  const [vault, object, ...rest] = secret.split("/");
  if (!vault || !object || rest.length > 0) {
    const problem = "The secret must be given as VAULT/SECRET, such as team-kv/db-password.";
    throw new FleetsyncError("InvalidInput", { problem });
  }
  const found = await new Service().list<InventoryTarget>(
    `/inventory?${new URLSearchParams({ vault, object }).toString()}`,
  );
  if (output !== "table") printData(found, output);
  else if (found.length > 0) say(targetTable(found, object));
  if (found.length > 0) return;
  throw new FleetsyncError("NotDelivered", { problem: `Nothing that you may read delivers ${vault}/${object}.` });
}

function cause(reason: Reason | undefined): string {
  return reason ? `${reason.code}: ${reason.message}` : "";
}

function clusterTable(clusters: readonly InventoryCluster[]): Line[] {
  const rows = clusters.map((each) => [
    each.name,
    state(each.connectivityStatus),
    each.kubernetesVersion ?? each.platform,
    age(each.lastConnectivityTime),
    cause(each.reason),
  ]);
  return table(rows, ["CLUSTER", "STATE", "VERSION", "SEEN", "CAUSE"]);
}

function rolloutTable(rollouts: readonly InventoryRollout[]): Line[] {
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

function targetTable(targets: readonly InventoryTarget[], only?: string): Line[] {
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

function summary(targets: readonly InventoryTarget[]): string {
  const counts = [...groupBy(targets, (target) => target.state)].map(([name, some]) => `${some.length} ${name}`);
  return targets.length > 0
    ? `${counted(targets.length, "secret")}: ${counts.join(", ")}.`
    : "No secret is delivered yet.";
}
