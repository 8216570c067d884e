import { groupBy } from "../../shared/common/collections.ts";
import type { InventoryObject, InventoryTarget, TargetState } from "../../shared/resources/inventory/items/schema.ts";
import { byName, groupOf } from "./format.ts";
import { matcherOf } from "./search.ts";

export const WORST_FIRST: readonly TargetState[] = ["Failed", "Stale", "Pending", "Held", "Current"];

/** One vault object in one target. */
export interface Holding {
  target: InventoryTarget;
  /** None for a target that names no object yet. */
  object?: InventoryObject;
  /** The object's own: a password that is current stays so while the user name beside it rotates. */
  state: TargetState;
}

export interface Row {
  key: string;
  name: string;
  vault?: string;
  /** Else the row stands for a target that names no object yet, and has that target's name. */
  isVaultObject: boolean;
  /** The vault's newest usable version, unless that cannot be told. */
  newest?: string;
  /** By cluster id. Each cell has its worst holding first. */
  cells: Map<string, Holding[]>;
  /** On how many clusters it is, and on how many of those it is not current, whatever the filters hide. */
  clusterCount: number;
  behindCount: number;
}

export interface Column {
  id: string;
  name: string;
  /** Only where two clusters have one name. */
  group?: string;
}

export interface Matrix {
  rows: Row[];
  columns: Column[];
}

export function worseFirst(a: { state: TargetState }, b: { state: TargetState }): number {
  return WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state);
}

export function rowKey(vault: string | undefined, name: string): string {
  return `${vault}/${name}`.toLowerCase();
}

/** Each vault object, with all that hold it. */
export function rowsOf(targets: readonly InventoryTarget[]): Row[] {
  const holdings = targets.flatMap((target): Holding[] =>
    target.objects.length > 0
      ? target.objects.map((object) => ({ target, object, state: object.state }))
      : [{ target, state: target.state }],
  );
  const nameOf = ({ target, object }: Holding): string => object?.name ?? target.name;
  const byRow = groupBy(holdings.sort(worseFirst), (holding) => rowKey(holding.target.vault, nameOf(holding)));
  const rows = [...byRow].map(([key, own]): Row => {
    const [first] = own as [Holding];
    const cells = groupBy(own, ({ target }) => target.clusterId);
    const behindCount = [...cells.values()].filter(isBehind).length;
    const { vault } = first.target;
    const secret = { key, name: nameOf(first), vault, isVaultObject: own.some(({ object }) => object) };
    return { ...secret, newest: newestOf(own), cells, clusterCount: cells.size, behindCount };
  });
  return rows.sort(byName);
}

/** Vault objects against clusters. A row or a column that the filters leave empty is left out. */
export function matrixOf(all: readonly Row[], search = "", onlyBehind = false): Matrix {
  const matches = matcherOf(search);
  const isWanted = ({ vault = "", name }: Row, { target, object, state }: Holding): boolean =>
    matches([`${vault}/${name}`, target.clusterName, state], [target.namespace, target.name, object?.version]);
  const names = new Map<string, string>();
  const rows = all.flatMap((row) => {
    // A cell stays whole, or a search for its healthy half would turn it green.
    const cells = [...row.cells].filter(
      ([, holdings]) => (!onlyBehind || isBehind(holdings)) && holdings.some((each) => isWanted(row, each)),
    );
    for (const [id, [holding]] of cells) names.set(id, holding?.target.clusterName ?? "");
    return cells.length > 0 ? { ...row, cells: new Map(cells) } : [];
  });
  const namesakes = groupBy(names.values(), (name) => name);
  const isAmbiguous = (name: string): boolean => namesakes.get(name)?.length !== 1;
  const columns = [...names].map(([id, name]) => ({ id, name, group: isAmbiguous(name) ? groupOf(id) : undefined }));
  return { rows, columns: columns.sort(byName) };
}

/** The worst holding of each version in a cell, worst first. */
export function versionsIn(holdings: readonly Holding[]): Holding[] {
  return [...groupBy(holdings, ({ object }) => object?.version).values()].flatMap((same) => same.slice(0, 1));
}

function isBehind(holdings: readonly Holding[]): boolean {
  return holdings.some(({ state }) => state !== "Current");
}

/** Targets read the vault at different times, so a version that one of them knows to be overtaken does not count. */
function newestOf(holdings: readonly Holding[]): string | undefined {
  const objects = holdings.flatMap(({ object }) => (object?.newestVersion ? object : []));
  const candidates = new Set(objects.map(({ newestVersion }) => newestVersion));
  for (const { version, newestVersion } of objects) if (version !== newestVersion) candidates.delete(version);
  return candidates.size === 1 ? [...candidates][0] : undefined;
}
