import { hasCode, type FleetsyncError } from "../../common/errors.ts";
import type { ResourcePass } from "../define.ts";
import { isVaultTopic } from "../topics.ts";
import { failureOf, readDesired, revisionOf, type Desired, type Origin, type Recipe } from "./desired.ts";
import { checkOwnership, isOwnedBy } from "./ownership.ts";
import { checkSecretData } from "./render.ts";
import { sameFence, type Contents, type Fence, type Observed, type Owner, type SecretTarget } from "./target.ts";

/** How often a pass starts over on an object that others keep changing, before it leaves that to a later one. */
const WRITE_ATTEMPTS = 3;

export interface DeliveryPlan {
  owner: Owner;
  recipe: Recipe;
  target: SecretTarget;
  /** The target's `targetTopic`. */
  topic: string;
  adopt: boolean;
  partialSync: boolean;
}

/** What is remembered of the last delivery. It holds no value, and no unkeyed hash of one. */
export interface Delivered {
  fence: Fence;
  specRevision: string;
  revision: string;
  origins: Origin[];
  /** A keyed hash of the data. */
  digest: string;
}

export interface Delivery {
  delivered: Delivered;
  /** The object had been deleted or edited by someone else, and has been put right. */
  repaired: boolean;
  /** Why the object does not hold all that the vault has now. */
  shortfall?: FleetsyncError;
}

type Pass = ResourcePass<unknown>;

/** Brings one Secret in step with the vault, never emptying it and never taking it back to an older value. */
export async function deliver(plan: DeliveryPlan, last: Delivered | undefined, pass: Pass): Promise<Delivery> {
  const rotated = last && isVaultTopic(pass.topic) ? await rotate(plan, last, pass) : undefined;
  return rotated ?? startingOver(() => converge(plan, last, pass));
}

/** Removes or releases the Secret, if it is this resource's. */
export function withdraw(
  target: SecretTarget,
  { uid, lastWrite, retain }: { uid: string; lastWrite: Fence | undefined; retain: boolean },
): Promise<void> {
  return startingOver(async () => {
    const observed = await target.read();
    if (!observed || !isOwnedBy(observed, uid, lastWrite)) return;
    await (retain ? target.release(observed) : target.remove(observed.fence));
  });
}

async function startingOver<Result>(attempt: () => Promise<Result>): Promise<Result> {
  for (let count = 1; ; count++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, "TargetChanged") || count === WRITE_ATTEMPTS) throw error;
    }
  }
}

/** The usual case costs one request: a write fenced by our last one. Gives nothing when it must look first. */
async function rotate(plan: DeliveryPlan, last: Delivered, pass: Pass): Promise<Delivery | undefined> {
  const desired = await readDesired(plan.recipe, pass, last.origins);
  if (desired.failures.length > 0) return undefined;
  const contents = contentsOf(plan, desired);
  if (contents.revision === last.revision) return { delivered: last, repaired: false };
  try {
    const fence = await plan.target.update(contents, { fence: last.fence, keys: last.origins.map(({ key }) => key) });
    return { delivered: await remember(plan, fence, contents, desired, pass), repaired: false };
  } catch (error) {
    if (hasCode(error, "TargetChanged")) return undefined;
    throw error;
  }
}

async function converge(plan: DeliveryPlan, last: Delivered | undefined, pass: Pass): Promise<Delivery> {
  const { target } = plan;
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
  let fence: Fence;
  if (!observed) {
    // Absence cannot be fenced. This narrows the window, and the tombstone covers what is left of it.
    await pass.confirm();
    fence = await target.create(contents);
  } else if (holds(observed, contents)) {
    fence = observed.fence;
  } else {
    observed.checkWritable(contents);
    const keys = [...(adopting ? [] : observed.keys), ...(last?.origins.map(({ key }) => key) ?? [])];
    fence = await target.update(contents, { fence: observed.fence, keys }, { adopting });
  }
  const repaired = last?.revision === contents.revision && !(observed && hasData(observed, contents));
  return { delivered: await remember(plan, fence, contents, desired, pass), repaired, shortfall };
}

/** Where the platform has no room for marks, our own record of the same object stands in for them. */
async function observe({ target, owner }: DeliveryPlan, last: Delivered | undefined): Promise<Observed | undefined> {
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
  if (plan.partialSync && desired.data.size > 0) return { desired: keepFailedKeys(desired, last, observed), shortfall };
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

function keepFailedKeys(desired: Desired, last: Delivered | undefined, observed: Observed | undefined): Desired {
  const kept = { ...desired, data: new Map(desired.data), origins: [...desired.origins] };
  for (const { key } of desired.failures) {
    const [value, origin] = [observed?.data.get(key), last?.origins.find((candidate) => candidate.key === key)];
    if (value) kept.data.set(key, value);
    if (value && origin) kept.origins.push(origin);
  }
  return kept;
}

function contentsOf({ owner, recipe }: DeliveryPlan, { data, origins }: Desired): Contents {
  checkSecretData(recipe.secretType, data);
  return { owner, revision: revisionOf(recipe, origins), type: recipe.secretType, data };
}

function hasData(observed: Observed, { data }: Contents): boolean {
  return [...data].every(([key, value]) => observed.data.get(key)?.equals(value));
}

function holds(observed: Observed, contents: Contents): boolean {
  return (
    observed.owner?.uid === contents.owner.uid && observed.revision === contents.revision && hasData(observed, contents)
  );
}

async function remember(
  plan: DeliveryPlan,
  fence: Fence,
  contents: Contents,
  { origins }: Desired,
  pass: Pass,
): Promise<Delivered> {
  const entries = [...contents.data].map(([key, value]) => `${key}=${value.toString("base64")}`).sort();
  // With the owner in it, equal digests do not show that two Secrets hold the same value.
  const digest = await pass.digest([plan.owner.uid, ...entries].join("\n"));
  return { fence, specRevision: plan.recipe.specRevision, revision: contents.revision, origins, digest };
}
