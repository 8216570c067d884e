// Ownership of Nomad objects. Most have no room for marks, and many writes take no precondition. So a resource records
// each attempt to write in its own state first, where later passes and other resources can see it.

import type { Resource } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { NomadError } from "../../providers/nomad/errors.ts";
import { ownedByAnother, type ObjectWording } from "./claim.ts";

/**
 * Longer than any write can be in flight. A read that begins this long after an attempt shows for certain whether it
 * arrived.
 */
const LONGEST_WRITE_MS = 10 * 60_000;
const MAX_ATTEMPTS = 4;

/** A write that was recorded in the store before it was sent, and whose result is not known. */
export interface Attempt {
  atMs: number;
}

/** What a resource's state says about its Nomad object. Other resources read it too, to find the object's owner. */
export interface NomadOwnership<Tried extends Attempt = Attempt> {
  /** What the resource calls the object. Unlike a topic, it keeps its case, as Nomad's names do. */
  identity?: string;
  /** `key` addresses the object, and `createIndex` tells it from a later one with the same key. */
  delivered?: { key: string; createIndex: number };
  attempts?: Tried[];
}

/** An object that a resource wants. */
export interface NomadClaim {
  ownerUid: string;
  description: string;
  /** Watched by every resource that may want the same object. It serves only as an index, and is never signalled. */
  topic: string;
  identity: string;
  /** The key of the object that exists, if one does. */
  key?: string;
}

/** Another live resource that has delivered the object, or else one that has recorded an attempt to. */
export async function findOtherOwner(
  { topic, ownerUid, identity, key }: NomadClaim,
  context: ResourceContext,
): Promise<Resource<unknown, NomadOwnership> | undefined> {
  const watchers = await context.store.watchers<Resource<unknown, NomadOwnership>>(topic);
  const others = watchers.filter(
    ({ uid, state }) => uid !== ownerUid && (state?.identity === identity || (key && state?.delivered?.key === key)),
  );
  return others.find(({ state }) => state?.delivered) ?? others.find(({ state }) => state?.attempts?.length);
}

export async function requireNoOtherOwner(claim: NomadClaim, context: ResourceContext): Promise<void> {
  const otherOwner = await findOtherOwner(claim, context);
  if (otherOwner) throw ownedByAnother(wordingOf(claim), otherOwner.id, { undecided: !otherOwner.state?.delivered });
}

export function wordingOf({ description }: NomadClaim): ObjectWording {
  return { description, otherName: "another nomadName" };
}

/** Whether the resource has made an object, or may have. */
export function mayOwnObject(state: NomadOwnership | undefined): boolean {
  return Boolean(state?.delivered ?? state?.attempts?.length);
}

/** The attempts that may still reach Nomad after a read that began at `lookedAtMs`. */
export function unresolvedAttempts<Tried extends Attempt>(
  attempts: readonly Tried[] = [],
  lookedAtMs: number,
): Tried[] {
  return attempts.filter(({ atMs }) => lookedAtMs - atMs < LONGEST_WRITE_MS);
}

/**
 * Runs a write that no precondition can stop from landing after the resource is deleted. The attempt is stored first,
 * which does three things:
 * - The save conflicts if the resource has changed or gone, so a worker with an old spec stops before it writes.
 * - Another resource that wants the same object sees the attempt, and backs off.
 * - If the reply is lost, a later pass or the tombstone can recognise the object as this resource's.
 */
export async function withRecordedAttempt<State extends NomadOwnership, Result>(
  context: ResourceContext,
  {
    state,
    attempt,
    claim,
    save,
  }: {
    state: State;
    attempt: NonNullable<State["attempts"]>[number];
    claim?: NomadClaim;
    save: (state: State) => Promise<void>;
  },
  write: () => Promise<Result>,
): Promise<Result> {
  await save({ ...state, attempts: [...(state.attempts ?? []), attempt].slice(-MAX_ATTEMPTS) });
  let sent = false;
  try {
    if (claim) await requireNoOtherOwner(claim, context);
    sent = true;
    return await write();
  } catch (error) {
    // The write certainly did not happen, so there is nothing to recognise later.
    if (!sent || (error instanceof NomadError && !error.transient)) await save(state);
    throw error;
  }
}
