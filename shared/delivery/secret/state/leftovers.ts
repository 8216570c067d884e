// A leftover is a Secret that is, or may be, still in its cluster although its sync or placement has let go of it.
import type { Resource } from "../../../engine/index.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import type { SyncState } from "./state.ts";
import { versionsInWorkloads } from "./replaced.ts";

/** The kind of the notes that remember leftovers when their tombstones have gone. Each is named by its uid. */
export const LEFTOVER = "leftover";

type Tombstone = Resource<unknown, SyncState>;

/** `notRolled`: the Secret has gone, and a workload had not rolled past an earlier value by then. */
export type LeftoverKind = "retained" | "notRemoved" | "notRolled";

/** What the tombstone has left in its cluster, if anything. */
export function whyLeftBehind({ state, problem }: Tombstone): LeftoverKind | undefined {
  if (!state?.delivered && !state?.wanted) return undefined;
  const removal = state.removal ?? (problem && "notRemoved");
  if (removal && removal !== "removed") return removal;
  return versionsInWorkloads(state).length > 0 ? "notRolled" : undefined;
}

export async function isUnnotedLeftover(tombstone: Tombstone, context: ResourceContext): Promise<boolean> {
  return !!whyLeftBehind(tombstone) && !(await context.store.note(LEFTOVER, tombstone.uid));
}
