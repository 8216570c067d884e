import { FleetsyncError } from "../../common/errors.ts";
import { sameText, tryResourceId } from "../../engine/resource-id.ts";
import type { Resource } from "../../engine/resource-type.ts";
import type { ResourceContext } from "../define.ts";
import type { Fence, Observed, Owner } from "./target.ts";

/** Watched by every resource that wants this object, so that they can find each other. It is never signalled. */
export function targetTopic(clusterId: string, namespace: string, name: string): string {
  return `target:${clusterId}/${namespace}/${name}`;
}

/** Whether this very resource made or adopted the object. One that has lost its marks is known by its uid. */
export function isOwnedBy(observed: Observed, uid: string, lastWrite: Fence | undefined): boolean {
  return observed.owner ? observed.owner.uid === uid : observed.fence.uid === lastWrite?.uid;
}

/** Throws unless the resource may write the object. Resolves to whether doing so adopts it. */
export async function checkOwnership(
  claim: { owner: Owner; adopt: boolean; topic: string; description: string; lastWrite?: Fence },
  observed: Observed | undefined,
  context: ResourceContext,
): Promise<boolean> {
  const { owner, description, lastWrite } = claim;
  if (observed && isOwnedBy(observed, owner.uid, lastWrite)) return false;
  const rival =
    (await liveResource(observed?.owner, context)) ?? (lastWrite ? undefined : await earlierOwner(claim, context));
  if (rival) {
    const problem = `The ${description} belongs to '${rival.id}'.`;
    throw new FleetsyncError("TargetOwnedByAnother", {
      problem,
      remedy: "Delete that resource, or choose another targetName or path.",
    });
  }
  // What a deleted resource with the same id left behind is still ours.
  if (!observed || sameText(observed.owner?.id, owner.id)) return false;
  if (claim.adopt) return true;
  throw new FleetsyncError("TargetNotOwned", {
    problem: `The ${description} exists already, and this resource did not make it.`,
    remedy: "Set adopt to take it over, or choose another targetName or path.",
  });
}

async function liveResource(marked: Owner | undefined, context: ResourceContext): Promise<Owner | undefined> {
  const resource = marked && tryResourceId(marked.id) && (await context.get(marked.id));
  return resource && resource.uid === marked.uid ? resource : undefined;
}

/** An owner whose object has just been deleted, or stripped of its marks, is still the owner. */
async function earlierOwner(
  { topic, owner }: { topic: string; owner: Owner },
  context: ResourceContext,
): Promise<Owner | undefined> {
  const claimants = await context.watchers<Resource<unknown, { delivered?: unknown }>>(topic);
  return claimants.find(({ uid, state }) => uid !== owner.uid && state?.delivered);
}
