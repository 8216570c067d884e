import { groupBy } from "../../shared/common/collections.ts";
import { isWithin, type ResourceId } from "../../shared/common/resource-id.ts";
import type { Reference, ResourceType } from "../../shared/engine/index.ts";
import { registry } from "../client/kinds.ts";

export interface Dependent {
  id: ResourceId;
  type: ResourceType;
  references: readonly Reference[];
}

/**
 * For each item, those that should exist before it: what it refers to, and the children of that. So a placement finds
 * the members of its fleet, and its first rollout goes through their stages.
 */
export function needsAmong<Item extends Dependent>(
  items: readonly Item[],
  { withChildren } = { withChildren: true },
): (item: Item) => Item[] {
  const byId = groupBy(items, ({ id }) => id.id.toLowerCase());
  const byParent = groupBy(items, ({ id, type }) => (type.api.extends ? "" : id.parent?.id.toLowerCase()));
  return (item) =>
    item.references.flatMap(({ id }) => [
      ...(byId.get(id.toLowerCase()) ?? []),
      ...(!withChildren || isWithin(item.id.id, id) ? [] : (byParent.get(id.toLowerCase()) ?? [])),
    ]);
}

/** Batches to write in turn, each of one type. Deleting goes the other way round. */
export function inBatches<Item extends Dependent>(items: readonly Item[]): Item[][] {
  const needs = needsAmong(items);
  const depths = new Map<Item, number>();
  function depthOf(item: Item): number {
    if (!depths.has(item)) {
      // Set first, so that a cycle ends.
      depths.set(item, 0);
      depths.set(item, Math.max(-1, ...needs(item).map(depthOf)) + 1);
    }
    return depths.get(item) ?? 0;
  }
  const batches = groupBy(items, (item) => depthOf(item) * registry.all.length + registry.all.indexOf(item.type));
  return [...batches].sort(([a], [b]) => a - b).map(([, batch]) => batch);
}
