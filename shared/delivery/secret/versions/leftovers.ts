// A leftover is a Secret that is, or may be, still in its cluster although its sync or placement has let go of it.
import type { Resource } from "../../../engine/index.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import type { SyncState } from "../state.ts";

/** The kind of the notes that remember leftovers when their tombstones have gone. Each is named by its uid. */
export const LEFTOVER = "leftover";

type Tombstone = Resource<unknown, SyncState>;

/** Why the tombstone's Secret was not removed, if it was not. */
export function whyLeftBehind({ state, problem }: Tombstone): "retained" | "notRemoved" | undefined {
  if ((!state?.delivered && !state?.wanted) || state.removal === "removed") return undefined;
  return state.removal ?? (problem && "notRemoved");
}

export async function isUnnotedLeftover(tombstone: Tombstone, context: ResourceContext): Promise<boolean> {
  return !!whyLeftBehind(tombstone) && !(await context.store.note(LEFTOVER, tombstone.uid));
}
