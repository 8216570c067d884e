import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import { sameText, tryResourceId } from "../../common/resource-id.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { Owner } from "./marks.ts";

/** How errors speak of a remote object. */
export interface ObjectWording {
  /** Such as `Secret 'shop/db' in the cluster 'east'`. */
  description: string;
  /** Completes "or choose ...", such as `another nomadName`. */
  otherName: string;
}

/** One resource's wish to write a remote object that is not yet its own. */
export interface Claim extends ObjectWording {
  owner: Owner;
  adopt: boolean;
  /** The object that is there, if any, as whom its marks name. */
  found: Partial<Owner> | undefined;
  /** Whoever has the object on record: an owner stays one when its object is deleted or stripped of its marks. */
  recordedOwner(): Promise<Owner | undefined>;
}

/** The rule that an object has one owner. Throws unless the claim is good, and resolves to whether it adopts. */
export async function checkClaim(claim: Claim, context: ResourceContext): Promise<boolean> {
  const { owner, found } = claim;
  const otherOwner = (await liveOwner(found, context)) ?? (await claim.recordedOwner());
  if (otherOwner) throw ownedByAnother(claim, otherOwner.id);
  // What a deleted resource with the same id left behind is still ours.
  if (!found || sameText(found.id, owner.id)) return false;
  if (claim.adopt) return true;
  throw notOwned(claim);
}

/** The resource that an object's marks name, if that very one still exists. Anyone may have edited the marks. */
export async function liveOwner(
  marks: Partial<Owner> | undefined,
  context: ResourceContext,
): Promise<Owner | undefined> {
  const resource = marks?.id && tryResourceId(marks.id) ? await context.store.get(marks.id) : undefined;
  return resource?.uid === marks?.uid ? resource : undefined;
}

/** `undecided`: two resources asked at the same moment, and the other may give way too. */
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

/** Watched by every resource that wants this object, so that they can find each other. It is never signalled. */
export function targetTopic(clusterId: string, namespace: string, name: string): string {
  return `target:${clusterId}/${namespace}/${name}`;
}

/** A refusal must not hold up the delete of what never worked. The tombstone covers a write that went unrecorded. */
export function blocksDelete(error: unknown, state: { delivered?: unknown } | undefined): boolean {
  return Boolean(state?.delivered) || asFleetsyncError(error).transient;
}
