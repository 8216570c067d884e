import { startingOver } from "../../../clusters/failures.ts";
import { sameFence, type Fence } from "../../../clusters/ownership/fence.ts";
import { hasCode, type FleetsyncError } from "../../../common/errors.ts";
import type { ResourcePass } from "../../../framework/define.ts";
import { signalledObject } from "../../../framework/topics.ts";
import type { Observed, SecretTarget } from "../objects/secret-object.ts";
import { failureOf, keepFailedKeys, readDesired, type Desired } from "../read/desired.ts";
import { concerns } from "../read/find.ts";
import { revisionOf, sameDates } from "../read/recipe.ts";
import { contentsOf, digestOf, hasData, holds, knownOf, remember } from "./contents.ts";
import { checkOwnership, isOwnedBy } from "./ownership.ts";
import type { Delivered, DeliveryPlan } from "./plan.ts";

/** How often a pass starts over on an object that others keep changing, before it leaves that to a later one. */
const WRITE_ATTEMPTS = 3;

export interface Delivery {
  delivered: Delivered;
  /** The object had been deleted or edited by someone else, and has been put right. */
  repaired: boolean;
  /** Whoever read the object before now has other data than it holds. Neither a first delivery nor a repair counts. */
  changed: boolean;
  /** Why the object does not hold all that the vault has now. */
  shortfall?: FleetsyncError;
}

/** What earlier passes left for this one. */
export interface Past {
  last?: Delivered;
  /** With no delivery on record, a pass had begun to replace the data of an object that was already there. */
  overwriting?: boolean;
  /** Records that before the write, since afterwards nothing shows what the object held. */
  willOverwrite(): Promise<void>;
}

type Pass = ResourcePass<unknown>;

/** Brings one Secret in step with the vault, never emptying it and never taking it back to an older value. */
export async function deliver(plan: DeliveryPlan, past: Past, pass: Pass): Promise<Delivery> {
  const { last } = past;
  const rotated = last && isRotation(plan, last, pass) ? await rotate(plan, last, pass) : undefined;
  return rotated ?? startingOver(WRITE_ATTEMPTS, () => converge(plan, past, pass));
}

/** Removes or releases the Secret, if it is this resource's. */
export function withdraw(
  target: SecretTarget,
  { uid, lastWrite, retain }: { uid: string; lastWrite: Fence | undefined; retain: boolean },
  pass: Pick<Pass, "confirm">,
): Promise<void> {
  return startingOver(WRITE_ATTEMPTS, async () => {
    const observed = await target.read();
    if (!observed || !isOwnedBy(observed, uid, lastWrite)) return target.abandon?.(uid);
    // A delete that failed may have been followed by a PUT, whose delivery this precondition would then match.
    await pass.confirm();
    await (retain ? target.release(observed) : target.remove(observed.fence));
  });
}

/** Whether the pass is for new versions, and has no cause to doubt the object. */
function isRotation({ recipe }: DeliveryPlan, last: Delivered, pass: Pass): boolean {
  if (last.partial || last.type !== recipe.secretType) return false;
  const isSameSpec = last.specRevision === recipe.specRevision;
  return recipe.pinned ? !isSameSpec : isSameSpec && signalledObject(pass.topic) !== undefined;
}

/** The usual case costs one request: a write fenced by our last one. Gives nothing when it must look first. */
async function rotate(plan: DeliveryPlan, last: Delivered, pass: Pass): Promise<Delivery | undefined> {
  const signalled = signalledObject(pass.topic);
  if (signalled && !concerns(plan.recipe, signalled)) return { delivered: last, repaired: false, changed: false };
  const desired = await readDesired(plan.recipe, pass, last.origins, { onlyFound: signalled });
  const { origins, failures } = desired;
  if (failures.length > 0) return undefined;
  if (revisionOf(plan.recipe, origins) === last.revision) {
    const delivered = sameDates(origins, last.origins) ? last : { ...last, origins };
    return { delivered, repaired: false, changed: false };
  }
  if (!(await fillUnread(desired, plan.target, last))) return undefined;
  const contents = contentsOf(plan, desired);
  try {
    const fence = await plan.target.update(contents, knownOf(last.fence, [last]));
    const delivered = remember(plan, { fence, contents, desired, digest: await digestOf(contents, pass) });
    return { delivered, repaired: false, changed: delivered.digest !== last.digest };
  } catch (error) {
    // Only a look can tell why a write was refused, as by an object that is immutable.
    if (hasCode(error, "TargetChanged") || (hasCode(error, "ClusterRequestFailed") && !error.transient))
      return undefined;
    throw error;
  }
}

/** Takes the found keys that were not read from the object itself, provided that it is still as we wrote it. */
async function fillUnread({ data, origins }: Desired, target: SecretTarget, last: Delivered): Promise<boolean> {
  const unread = origins.filter(({ key }) => !data.has(key));
  if (unread.length === 0) return true;
  const observed = await target.read();
  if (!sameFence(observed?.fence, last.fence)) return false;
  for (const { key } of unread) {
    const value = observed?.data.get(key);
    if (!value) return false;
    data.set(key, value);
  }
  return true;
}

async function converge(plan: DeliveryPlan, past: Past, pass: Pass): Promise<Delivery> {
  const { target } = plan;
  const { last } = past;
  const observed = await observe(plan, last);
  const adopting = await checkOwnership(
    { ...plan, description: target.description, lastWrite: last?.fence },
    observed,
    pass,
  );

  let { desired, shortfall } = await choose(plan, last, observed, pass);
  if (observed && !sameFence(observed.fence, last?.fence) && !holds(observed, contentsOf(plan, desired))) {
    // This precondition is newer than what was read so far, which could therefore be older than what is there.
    await pass.confirm();
    ({ desired, shortfall } = await choose(plan, last, observed, pass));
  }
  const contents = contentsOf(plan, desired);
  const digest = await digestOf(contents, pass);
  const overwrites = observed !== undefined && !hasData(observed, contents);
  let fence: Fence;
  if (!observed) {
    // Absence cannot be fenced. This narrows the window, and the tombstone covers what is left of it.
    await pass.confirm();
    fence = await target.create(contents);
  } else if (holds(observed, contents)) {
    fence = observed.fence;
  } else {
    observed.checkWritable(contents);
    if (overwrites && !last) await past.willOverwrite();
    fence = await target.update(contents, knownOf(observed.fence, [adopting ? undefined : observed, last]), {
      adopting,
    });
  }
  // A revision of ours that is not on record was written by a pass that did not live to say so.
  const unrecorded =
    observed?.owner?.uid === plan.owner.uid && ![undefined, last?.revision].includes(observed.revision);
  return {
    delivered: { ...remember(plan, { fence, contents, desired, digest }), partial: shortfall && true },
    repaired: last?.revision === contents.revision && (!observed || overwrites),
    changed: last
      ? digest !== last.digest || (overwrites && unrecorded)
      : overwrites || (!adopting && past.overwriting === true),
    shortfall,
  };
}

/** Where the platform has no room for marks, our own record of the same object stands in for them. */
export async function observe(
  { target, owner }: DeliveryPlan,
  last: Delivered | undefined,
): Promise<Observed | undefined> {
  const observed = await target.read();
  if (!observed || target.holdsMarks || observed.fence.uid !== last?.fence.uid) return observed;
  return { ...observed, owner: observed.owner ?? owner, revision: last.revision };
}

/** Decides what the Secret should hold when some of the vault cannot be used. Throws if it should be left alone. */
async function choose(
  plan: DeliveryPlan,
  last: Delivered | undefined,
  observed: Observed | undefined,
  pass: Pass,
): Promise<{ desired: Desired; shortfall?: FleetsyncError }> {
  const desired = await readDesired(plan.recipe, pass, last?.origins ?? []);
  const shortfall = failureOf(desired);
  if (!shortfall) return { desired };
  if (plan.partialSync && desired.data.size > 0)
    return { desired: keepFailedKeys(desired, last?.origins ?? [], observed?.data), shortfall };
  if (last?.specRevision === plan.recipe.specRevision && !sameFence(observed?.fence, last.fence)) {
    // The Secret was deleted or edited while the newest versions are unusable: put back the last good ones.
    const former = await readDesired(plan.recipe, pass, last.origins, { asDelivered: true });
    if (former.failures.length === 0 && revisionOf(plan.recipe, former.origins) === last.revision) {
      // Unless a newer worker has delivered more than `last` knows of.
      await pass.confirm();
      if (!observed?.revision || observed.revision === last.revision) return { desired: former, shortfall };
    }
  }
  throw shortfall;
}
