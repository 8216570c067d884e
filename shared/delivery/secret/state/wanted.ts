import { faultOf } from "../../../clusters/fault.ts";
import type { FleetsyncError } from "../../../common/errors.ts";
import type { ResourcePass } from "../../../framework/define.ts";
import { readDesired } from "../read/desired.ts";
import { namedObjects, type Recipe } from "../read/recipe.ts";
import type { SyncState } from "./state.ts";

/**
 * The state's `wanted` after a delivery that its cluster has failed. Such a pass may not have come as far as the vault, and
 * the inventory is still to say what the target is behind.
 */
export async function wantedAfterFailure(
  state: SyncState | undefined,
  { recipe, error }: { recipe: Recipe | undefined; error: FleetsyncError },
  pass: ResourcePass<unknown>,
): Promise<SyncState["wanted"]> {
  const held = state?.delivered?.origins;
  // A first delivery that was refused has left nothing in the cluster, and is behind nothing.
  if (!recipe || faultOf(error) !== "site" || (!held && !error.transient)) return state?.wanted;
  const isRetry = pass.trigger.kind === "wake" && state !== undefined;
  if (isRetry && !recipe.pinned) return state.wanted;

  const chosen = recipe.pinned
    ? namedObjects(recipe)
    : await readDesired(recipe, pass, held ?? []).then(
        ({ origins }) => origins.filter(({ index }) => !index),
        () => [],
      );
  const known = new Set([...(held ?? []), ...(state?.wanted ?? [])].map(({ version }) => version));
  const { vault } = recipe.access;
  const names = new Map(chosen.map(({ name, version }) => [version, name]));
  const added = [...names].flatMap(([version, name]) =>
    version && !known.has(version) ? { vault, name, version } : [],
  );
  return added.length > 0 ? [...(state?.wanted ?? []), ...added] : state?.wanted;
}
