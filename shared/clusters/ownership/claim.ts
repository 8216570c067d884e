// The rule that an object in a cluster has one owner. Ownership is recorded twice: in marks on the object (labels,
// annotations or job meta), and in the owning resource's state.

import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import { sameText, tryResourceId } from "../../common/resource-id.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { Owner } from "./marks.ts";

/** The words for an object in an ownership error. */
export interface ObjectWording {
  /** Such as `Secret 'shop/db' in the cluster 'east'`. */
  description: string;
  /** Completes "or choose ...", such as `another nomadName`. */
  otherName: string;
}

/** A resource's request to write an object that it does not own yet. */
export interface Claim extends ObjectWording {
  owner: Owner;
  adopt: boolean;
  /** The owner that the existing object's marks name: empty if it has no marks, and undefined if there is no object. */
  found: Partial<Owner> | undefined;
  /**
   * Another resource whose state says that it delivered the object. It stays the owner even when someone deletes the
   * object or removes its marks.
   */
  recordedOwner(): Promise<Owner | undefined>;
}

/** Throws unless the resource may write the object. Resolves to whether that adopts an object which it did not make. */
export async function checkClaim(claim: Claim, context: ResourceContext): Promise<boolean> {
  const { owner, found } = claim;
  const otherOwner = (await liveOwner(found, context)) ?? (await claim.recordedOwner());
  if (otherOwner) throw ownedByAnother(claim, otherOwner.id);
  // An object that was left by a deleted resource with the same id needs no `adopt`.
  if (!found || sameText(found.id, owner.id)) return false;
  if (claim.adopt) return true;
  throw notOwned(claim);
}

/**
 * The resource that an object's marks name, if it still exists with the same uid. Anyone may have edited the marks, so
 * they may not even hold a valid id.
 */
export async function liveOwner(
  marks: Partial<Owner> | undefined,
  context: ResourceContext,
): Promise<Owner | undefined> {
  const resource = marks?.id && tryResourceId(marks.id) ? await context.store.get(marks.id) : undefined;
  return resource?.uid === marks?.uid ? resource : undefined;
}

/**
 * `undecided`: the other resource has only begun its create, and may have seen ours and backed off too. The error is
 * then transient, so that both try again.
 */
export function ownedByAnother(
  wording: ObjectWording,
  otherOwnerId: string,
  { undecided = false } = {},
): FleetsyncError {
  return new FleetsyncError("TargetOwnedByAnother", {
    problem: `The ${wording.description} belongs to '${otherOwnerId}'.`,
    remedy: `Delete that resource, or choose ${wording.otherName}.`,
    transient: undecided,
  });
}

export function notOwned({ description, otherName }: ObjectWording): FleetsyncError {
  return new FleetsyncError("TargetNotOwned", {
    problem: `The ${description} exists already, and this resource did not make it.`,
    remedy: `Set adopt to take it over, or choose ${otherName}.`,
  });
}

/**
 * Every resource that wants this object watches this topic, so the topic's watchers are its possible owners. The topic
 * serves only as that index, and is never signalled.
 */
export function targetTopic(clusterId: string, namespace: string, name: string): string {
  return `target:${clusterId}/${namespace}/${name}`;
}

/**
 * Whether an error met while removing an object should fail the resource's delete. A resource that never delivered
 * anything, say for want of a right, must stay deletable although the same permanent error stops its clean-up. If it
 * did write without recording it, the sweep of its tombstone removes that later.
 */
export function blocksDelete(error: unknown, state: { delivered?: unknown } | undefined): boolean {
  return Boolean(state?.delivered) || asFleetsyncError(error).transient;
}
