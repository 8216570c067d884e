import type { Resource } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { NomadError } from "../../providers/nomad/errors.ts";
import { ownedByAnother, type ObjectWording } from "./claim.ts";

/** Longer than a write can be on its way. A look after this settles whether it arrived. */
const LONGEST_WRITE_MS = 10 * 60_000;
const MAX_ATTEMPTS = 4;

/** A write that was announced in the store, and whose result is not known. */
export interface Attempt {
  atMs: number;
}

/** A resource's hold on a Nomad object, as its state records it. Other resources read it too. */
export interface NomadOwnership<Tried extends Attempt = Attempt> {
  /** What it calls the object, in Nomad's own case. */
  identity?: string;
  /** `key` addresses the object, and `createIndex` tells it from a later one with the same key. */
  delivered?: { key: string; createIndex: number };
  attempts?: Tried[];
}

/** An object that a resource wants. */
export interface NomadClaim {
  ownerUid: string;
  description: string;
  /** Watched by every resource that may want the same object. It is never signalled. */
  topic: string;
  identity: string;
  /** Of the object that is there, if any. */
  key?: string;
}

/** Another live resource that holds the object, or is about to. */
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

/** Those that may still arrive, given a look that began at `lookedAtMs`. */
export function unresolvedAttempts<Tried extends Attempt>(
  attempts: readonly Tried[] = [],
  lookedAtMs: number,
): Tried[] {
  return attempts.filter(({ atMs }) => lookedAtMs - atMs < LONGEST_WRITE_MS);
}

/**
 * Runs a write that Nomad cannot fence against a delete of the resource. The attempt is stored first: that stops a
 * worker with old intent, shows the write to rivals, and lets a later pass or the tombstone recognise what it made.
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
