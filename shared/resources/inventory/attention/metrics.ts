import { groupBy } from "../../../common/collections.ts";
import type { Metric } from "../../../common/metrics.ts";
import type { Caller } from "../../../engine/index.ts";
import type { Finding } from "./causes.ts";
import type { InventoryAttention } from "../items/schema.ts";

/**
 * An item counts once for each resource group that it concerns, so that an alert reaches each team. A group that the
 * caller may not read has an empty name: its trouble still raises an alert, and nobody learns whose it is.
 */
export function attentionMetrics(findings: readonly Finding[], caller: Pick<Caller, "may">, nowMs: number): Metric[] {
  const nameOf = (group: string): string => (caller.may("read", group) ? group.slice(group.lastIndexOf("/") + 1) : "");
  const labelled = findings.flatMap(({ item, groups }) => {
    const { severity, category, code } = item;
    return [...new Set(groups.map(nameOf))].map((name) => ({
      item,
      labels: { severity, category, code, resource_group: name },
    }));
  });
  const series = [...groupBy(labelled, ({ labels }) => JSON.stringify(labels)).values()];

  function metric(name: string, help: string, valueOf: (items: InventoryAttention[]) => number | undefined): Metric {
    const samples = series.flatMap((same) => {
      const value = valueOf(same.map(({ item }) => item));
      return value === undefined ? [] : { labels: same[0]?.labels, value };
    });
    return { name, type: "gauge", help, samples, hasExactLabels: true };
  }
  function secondsToFirstExpiry(items: InventoryAttention[]): number | undefined {
    const times = items.flatMap(({ expiresOn }) => (expiresOn ? Date.parse(expiresOn) : []));
    return times.length > 0 ? (Math.min(...times) - nowMs) / 1000 : undefined;
  }
  return [
    metric(
      "attention_items",
      "Causes that need attention, for each resource group that they concern.",
      (items) => items.length,
    ),
    metric(
      "attention_time_to_expiry_seconds",
      "Time until the first expiry that needs attention.",
      secondsToFirstExpiry,
    ),
  ];
}
