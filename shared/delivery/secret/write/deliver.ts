// Writes one Secret. A rotation takes a fast path, a single write on the precondition of our last one. Any other pass,
// or a fast path that fails, reads the object first.

import { sameFence, targetChanged, type Fence } from "../../../clusters/ownership/fence.ts";
import { hasCode, type FleetsyncError } from "../../../common/errors.ts";
import type { Decision } from "../../../engine/index.ts";
import type { ResourcePass } from "../../../framework/define.ts";
import { signalledObject, vaultTopic, wholeVaultTopic } from "../../../framework/topics.ts";
import type { Observed, SecretObject } from "../objects/secret-object.ts";
import { failureOf, keepFailedKeys, readDesired, type Desired } from "../read/desired.ts";
import { mayUseObject } from "../read/find.ts";
import { namedObjects, revisionOf, sameDates, type Recipe } from "../read/recipe.ts";
import { contentsOf, digestOf, hasData, isUpToDate, ownedFieldsOf, deliveredRecordOf } from "./contents.ts";
import { checkOwnership, isOwnedBy } from "./ownership.ts";
import type { Delivered, DeliveryPlan } from "./plan.ts";

export interface DeliveryResult {
  delivered: Delivered;
  /** The object had been deleted or edited by someone else, and has been put right. */
  repaired: boolean;
  /**
   * The data differs from what running workloads have read, so they need a restart. Neither the first create nor a
   * repair counts.
   */
  changed: boolean;
  /** Why the object does not hold all that the vault has now. */
  shortfall?: FleetsyncError;
}

/** What earlier passes left for this one. */
export interface DeliveryHistory {
  last?: Delivered;
  /** With no delivery on record, a pass had begun to replace the data of an object that was already there. */
  overwriting?: boolean;
  /**
   * Stores `overwriting`. It is called before the write, since afterwards nothing shows that the object had other data.
   */
  willOverwrite(): Promise<void>;
}

interface ChosenData {
  desired: Desired;
  shortfall?: FleetsyncError;
}

type Pass = ResourcePass<unknown>;

/** Brings one Secret in step with the vault, never emptying it and never taking it back to an older value. */
export function deliver(plan: DeliveryPlan, history: DeliveryHistory, pass: Pass): Promise<DeliveryResult> {
  const { last } = history;
  let mayTrustLastWrite = !!last && isRotation(plan, last, pass);
  return pass.apply({
    watch: [plan.topic, ...vaultTopicsOf(plan.recipe)],
    async read() {
      const fromLastWrite = last && mayTrustLastWrite ? await decideFromLastWrite(plan, last, pass) : undefined;
      mayTrustLastWrite = false;
      return fromLastWrite ?? decideFromLiveObject(plan, history, pass);
    },
  });
}

/** Removes or releases the Secret, if it is this resource's. */
export function removeOrRelease(
  secret: SecretObject,
  { uid, lastWrite, retain }: { uid: string; lastWrite: Fence | undefined; retain: boolean },
  pass: Pick<Pass, "apply">,
): Promise<void> {
  return pass.apply({
    watch: [],
    async read() {
      const observed = await secret.read();
      if (!observed || !isOwnedBy(observed, uid, lastWrite)) return { result: await secret.abandon?.(uid) };
      return { write: () => (retain ? secret.release(observed) : secret.remove(observed.fence)) };
    },
  });
}

/**
 * Whether the fast path applies: the pass is only about new versions, and nothing suggests that the object has drifted.
 */
function isRotation({ recipe }: DeliveryPlan, last: Delivered, pass: Pass): boolean {
  if (last.partial || last.type !== recipe.secretType) return false;
  const isSameSpec = last.specRevision === recipe.specRevision;
  return recipe.pinned ? !isSameSpec : isSameSpec && signalledObject(pass.trigger) !== undefined;
}

/**
 * The fast path: no read, and one write on the precondition of our last. Gives nothing when the object must be read.
 */
async function decideFromLastWrite(
  plan: DeliveryPlan,
  last: Delivered,
  pass: Pass,
): Promise<Decision<DeliveryResult> | undefined> {
  const unchanged = (delivered: Delivered): Decision<DeliveryResult> => ({
    result: { delivered, repaired: false, changed: false },
  });
  const signalled = signalledObject(pass.trigger);
  if (signalled && !mayUseObject(plan.recipe, signalled)) return unchanged(last);
  const desired = await readDesired(plan.recipe, pass, last.origins, { onlyFound: signalled });
  const { origins, failures } = desired;
  if (failures.length > 0) return undefined;
  if (revisionOf(plan.recipe, origins) === last.revision)
    return unchanged(sameDates(origins, last.origins) ? last : { ...last, origins });
  if (!(await fillUnread(desired, plan.target, last))) return undefined;

  const contents = contentsOf(plan, desired);
  async function write(): Promise<DeliveryResult> {
    const fence = await plan.target.update(contents, ownedFieldsOf(last.fence, [last])).catch((error: unknown) => {
      // Only a read can tell why the write was refused, such as that the Secret was made immutable. `TargetChanged`
      // makes the pass read it.
      throw hasCode(error, "ClusterRequestFailed") && !error.transient ? targetChanged(plan.target.description) : error;
    });
    const delivered = deliveredRecordOf(plan, { fence, contents, desired, digest: await digestOf(contents, pass) });
    return { delivered, repaired: false, changed: delivered.digest !== last.digest };
  }
  return { write, isFenceOnRecord: true };
}

/**
 * After an event for one of `find`'s secrets, only that one is read from the vault. This takes the other keys' values
 * from the Secret itself, provided that it is unchanged since our last write.
 */
async function fillUnread({ data, origins }: Desired, secret: SecretObject, last: Delivered): Promise<boolean> {
  const unread = origins.filter(({ key }) => !data.has(key));
  if (unread.length === 0) return true;
  const observed = await secret.read();
  if (!sameFence(observed?.fence, last.fence)) return false;
  for (const { key } of unread) {
    const value = observed?.data.get(key);
    if (!value) return false;
    data.set(key, value);
  }
  return true;
}

async function decideFromLiveObject(
  plan: DeliveryPlan,
  history: DeliveryHistory,
  pass: Pass,
): Promise<Decision<DeliveryResult>> {
  const { last } = history;
  const observed = await observe(plan, last);
  const claim = { ...plan, description: plan.target.description, lastWrite: last?.fence };
  const adopting = await checkOwnership(claim, observed, pass);
  const chosen = await chooseData(plan, last, observed, pass);
  const isRight = observed && isUpToDate(observed, contentsOf(plan, chosen.desired));
  const bringInLine = (data: ChosenData): Promise<DeliveryResult> =>
    writeIfDifferent(plan, { history, observed, adopting, ...data }, pass);

  if (isRight) return { result: await bringInLine(chosen) };
  // A create has no precondition that a delete of the resource would break, so it can land after one. The engine's
  // check of the store just before the write makes that rare, and the tombstone removes what still gets through.
  if (!observed) return { write: () => bringInLine(chosen) };
  if (sameFence(observed.fence, last?.fence)) return { write: () => bringInLine(chosen), isFenceOnRecord: true };
  // Someone else has written the object. A shared vault read may be older than what they wrote, so read it again.
  return { write: async () => bringInLine(await chooseData(plan, last, observed, pass)) };
}

async function writeIfDifferent(
  plan: DeliveryPlan,
  {
    history,
    observed,
    adopting,
    desired,
    shortfall,
  }: ChosenData & { history: DeliveryHistory; observed?: Observed; adopting: boolean },
  pass: Pass,
): Promise<DeliveryResult> {
  const { target: secret } = plan;
  const { last } = history;
  const contents = contentsOf(plan, desired);
  const digest = await digestOf(contents, pass);
  const overwrites = observed !== undefined && !hasData(observed, contents);

  let fence: Fence;
  if (!observed) {
    fence = await secret.create(contents);
  } else if (isUpToDate(observed, contents)) {
    fence = observed.fence;
  } else {
    observed.checkWritable(contents);
    if (overwrites && !last) await history.willOverwrite();
    fence = await secret.update(contents, ownedFieldsOf(observed.fence, [adopting ? undefined : observed, last]), {
      adopting,
    });
  }

  // Our marks with a revision that the state lacks: a pass wrote the object, and crashed before it could store that.
  const unrecorded =
    observed?.owner?.uid === plan.owner.uid && ![undefined, last?.revision].includes(observed.revision);
  return {
    delivered: { ...deliveredRecordOf(plan, { fence, contents, desired, digest }), partial: shortfall && true },
    repaired: last?.revision === contents.revision && (!observed || overwrites),
    changed: last
      ? digest !== last.digest || (overwrites && unrecorded)
      : overwrites || (!adopting && history.overwriting === true),
    shortfall,
  };
}

/**
 * Reads the object. A Nomad Variable has no marks, so if it is the one that we last wrote, our state supplies its owner
 * and revision.
 */
export async function observe(
  { target: secret, owner }: DeliveryPlan,
  last: Delivered | undefined,
): Promise<Observed | undefined> {
  const observed = await secret.read();
  if (!observed || secret.holdsMarks || observed.fence.uid !== last?.fence.uid) return observed;
  return { ...observed, owner: observed.owner ?? owner, revision: last.revision };
}

/** Decides what the Secret should hold when some of the vault cannot be used. Throws if it should be left alone. */
async function chooseData(
  plan: DeliveryPlan,
  last: Delivered | undefined,
  observed: Observed | undefined,
  pass: Pass,
): Promise<ChosenData> {
  const desired = await readDesired(plan.recipe, pass, last?.origins ?? []);
  const shortfall = failureOf(desired);
  if (!shortfall) return { desired };
  if (plan.partialSync && desired.data.size > 0)
    return { desired: keepFailedKeys(desired, last?.origins ?? [], observed?.data), shortfall };
  // A Variable cannot show whether its change was an edit, or a newer worker's write that is not yet on record. Only the
  // vault can tell those apart, so an outage is waited out.
  if (observed && !plan.target.holdsMarks && shortfall.transient) throw shortfall;
  if (last?.specRevision === plan.recipe.specRevision && !sameFence(observed?.fence, last.fence)) {
    // The Secret was deleted or edited while the newest versions are unusable: put back the last good ones.
    const former = await readDesired(plan.recipe, pass, last.origins, { asDelivered: true });
    if (former.failures.length === 0 && revisionOf(plan.recipe, former.origins) === last.revision) {
      // But not if the Secret has another revision: a newer worker wrote that, and this would take it back.
      if (!observed?.revision || observed.revision === last.revision) return { desired: former, shortfall };
    }
  }
  throw shortfall;
}

function vaultTopicsOf(recipe: Recipe): string[] {
  const { vault } = recipe.access;
  if (recipe.pinned) return [];
  return recipe.find ? [wholeVaultTopic(vault)] : namedObjects(recipe).map(({ name }) => vaultTopic(vault, name));
}
