import { groupBy } from "../../shared/common/collections.ts";
import type { InventoryItem, InventoryTarget } from "../../shared/resources/inventory/items.ts";
import { Service } from "../client/service.ts";
import { printData, say, warningLines, type Format } from "../client/terminal.ts";
import { counted } from "../client/text.ts";
import { clusterTable, rolloutTable, targetTable } from "./inventory-tables.ts";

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

function summary(targets: readonly InventoryTarget[]): string {
  const counts = [...groupBy(targets, (target) => target.state)].map(([name, some]) => `${some.length} ${name}`);
  return targets.length > 0
    ? `${counted(targets.length, "secret")}: ${counts.join(", ")}.`
    : "No secret is delivered yet.";
}
