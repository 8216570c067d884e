import { checkClaim } from "../../../clusters/ownership/claim.ts";
import type { Fence } from "../../../clusters/ownership/fence.ts";
import type { Owner } from "../../../clusters/ownership/marks.ts";
import type { Resource } from "../../../engine/index.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import type { Observed } from "../objects/secret-object.ts";

/**
 * Whether the resource with this uid made or adopted the object. An object that has lost its marks is recognised by its
 * own uid, from our last write.
 */
export function isOwnedBy(observed: Observed, uid: string, lastWrite: Fence | undefined): boolean {
  return observed.owner ? observed.owner.uid === uid : observed.fence.uid === lastWrite?.uid;
}

/** Throws unless the resource may write the object. Resolves to whether doing so adopts it. */
export async function checkOwnership(
  claim: { owner: Owner; adopt: boolean; topic: string; description: string; lastWrite?: Fence },
  observed: Observed | undefined,
  context: ResourceContext,
): Promise<boolean> {
  const { owner, adopt, description, lastWrite } = claim;
  if (observed && isOwnedBy(observed, owner.uid, lastWrite)) return false;
  const found = observed && (observed.owner ?? {});
  const recordedOwner = async (): Promise<Owner | undefined> => (lastWrite ? undefined : earlierOwner(claim, context));
  const otherName = "another targetName or path";
  return checkClaim({ owner, adopt, description, otherName, found, recordedOwner }, context);
}

async function earlierOwner(
  { topic, owner }: { topic: string; owner: Owner },
  context: ResourceContext,
): Promise<Owner | undefined> {
  const claimants = await context.store.watchers<Resource<unknown, { delivered?: unknown }>>(topic);
  return claimants.find(({ uid, state }) => uid !== owner.uid && state?.delivered);
}
