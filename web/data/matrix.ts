import type { InventoryObject, InventoryTarget, TargetState } from "../../shared/resources/inventory/items.ts";
import { byName, contains } from "./format.ts";

const WORST_FIRST: readonly TargetState[] = ["Failed", "Stale", "Pending", "Held", "Current"];

export interface Holding {
  target: InventoryTarget;
  /** None for a target that names no object yet. */
  object?: InventoryObject;
}

export interface Row {
  key: string;
  name: string;
  vault?: string;
  /** By cluster id. Each cell has its worst holding first. */
  cells: Map<string, Holding[]>;
}

export interface Matrix {
  rows: Row[];
  columns: { id: string; name: string }[];
}

export function worseFirst(a: InventoryTarget, b: InventoryTarget): number {
  return WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state);
}

/** Vault objects against clusters. A row or a column that the filters leave empty is left out. */
export function matrixOf(targets: readonly InventoryTarget[], search = "", onlyBehind = false): Matrix {
  const rows = new Map<string, Row>();
  const columns = new Map<string, string>();
  const terms = search.split(/\s+/).filter(Boolean);
  for (const target of targets.toSorted(worseFirst)) {
    if (onlyBehind && target.state === "Current") continue;
    const { vault, clusterId, clusterName, namespace, objects } = target;
    for (const object of objects.length > 0 ? objects : [undefined]) {
      const name = object?.name ?? target.name;
      const text = `${vault}/${name} ${clusterName} ${namespace}/${target.name} ${object?.version}`;
      if (!terms.every((term) => contains(text, term))) continue;
      const key = `${vault}/${name}`.toLowerCase();
      const row = rows.get(key) ?? { key, name, vault, cells: new Map<string, Holding[]>() };
      rows.set(key, row);
      row.cells.set(clusterId, [...(row.cells.get(clusterId) ?? []), { target, object }]);
      columns.set(clusterId, clusterName);
    }
  }
  return {
    rows: [...rows.values()].sort(byName),
    columns: [...columns].map(([id, name]) => ({ id, name })).sort(byName),
  };
}
