// The rules of `clusters/ownership`, applied to the objects of one Flux configuration.

import {
  checkAccess,
  markFor,
  mayRemove,
  ownershipOf,
  type FoundObject,
  type WantedObject,
  type WriteAccess,
} from "../../clusters/ownership/access.ts";
import { targetTopic } from "../../clusters/ownership/claim.ts";
import type { Ownership } from "../../clusters/ownership/judge.ts";
import { MARK_ANNOTATION, OWNER_ANNOTATION, OWNER_UID_LABEL, type Owner } from "../../clusters/ownership/marks.ts";
import type { Resource } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { FluxNamespace } from "./namespace.ts";
import {
  keyOf,
  siteOf,
  type DeliveredObject,
  type FluxPlan,
  type FluxSite,
  type LiveObject,
  type ObjectName,
} from "./plan.ts";
import type { FluxState } from "./status.ts";

/** An object that its owner may remove, unless it turns out to be ahead of the store. */
export interface OwnedObject extends LiveObject {
  ownership: Ownership;
}

/**
 * Another resource that wants the object. In `delivered`, a Flux configuration has a list of objects, and a secret sync
 * its one Secret.
 */
type Claimant = Resource<unknown, { delivered?: DeliveredObject[] | object }>;

/**
 * Every resource that wants this object watches this topic. A Secret's is the same as a secret sync's, so neither can
 * take the other's Secret.
 */
export function claimTopic({ clusterId, namespace }: FluxSite, named: ObjectName): string {
  return targetTopic(clusterId, namespace, markedName(named));
}

/** A Secret goes by its name alone, as it does for a secret sync. */
function markedName(named: ObjectName): string {
  return named.kind === "Secret" ? named.name : keyOf(named);
}

export function recordedIn(state: FluxState | undefined): DeliveredObject[] {
  return [...(state?.delivered ?? []), ...(state?.leaving ?? [])];
}

export function recordOf(state: FluxState | undefined, named: ObjectName): DeliveredObject | undefined {
  return recordedIn(state).find((each) => keyOf(each) === keyOf(named));
}

/** Throws unless the owner may write the object, or create it. */
export function accessTo(
  flux: FluxNamespace,
  {
    plan,
    state,
    named,
    found,
  }: { plan: FluxPlan; state: FluxState | undefined; named: ObjectName; found?: LiveObject },
  context: ResourceContext,
): Promise<WriteAccess> {
  const request = {
    ...wantedBy(flux.site, state, named),
    description: flux.describeInCluster(named),
    otherName: "other names",
    order: plan.order,
    adopt: plan.properties.adopt,
    yieldedAt: state?.yieldedAt,
    recordedOwner: () => recordedOwner(flux.site, named, context),
  };
  return checkAccess(request, found && marksOn(found), context);
}

/**
 * Those of the objects that are the owner's to remove. A copy of one has the owner's label too, and is left out.
 * `isNamedBySpec` decides for an object that has that label and nothing else to go by.
 */
export async function ownedAmong(
  objects: readonly LiveObject[],
  {
    site,
    state,
    isNamedBySpec,
  }: { site: FluxSite; state: FluxState | undefined; isNamedBySpec: (named: ObjectName) => boolean },
  context: ResourceContext,
): Promise<OwnedObject[]> {
  const judged = await Promise.all(
    objects.map(async (object) => ({
      ...object,
      ownership: await ownershipOf(wantedBy(site, state, object), marksOn(object), context),
    })),
  );
  return judged.filter((object) => mayRemove(object.ownership, { isNamedBySpec: isNamedBySpec(object) }));
}

/** The annotation that a write leaves on the object. */
export async function markAnnotation(
  plan: FluxPlan,
  { wanted, found, access }: { wanted: ObjectName; found?: LiveObject; access: WriteAccess },
  context: ResourceContext,
): Promise<Record<string, string>> {
  const writer = { ...wantedBy(siteOf(plan), undefined, wanted), order: plan.order };
  const claim = { claimedAtMs: access.claimedAtMs, objectUid: found?.metadata.uid };
  return { [MARK_ANNOTATION]: await markFor(writer, claim, context) };
}

function wantedBy(site: FluxSite, state: FluxState | undefined, named: ObjectName): WantedObject {
  const { owner, clusterId, namespace } = site;
  const last = recordOf(state, named);
  return {
    owner,
    place: { clusterId, namespace, name: markedName(named) },
    topic: claimTopic(site, named),
    record: last && { objectUid: last.uid, claimedAtMs: last.claimedAtMs },
  };
}

function marksOn({ metadata: { uid, labels, annotations } }: LiveObject): FoundObject {
  const labelled = { id: annotations?.[OWNER_ANNOTATION], uid: labels?.[OWNER_UID_LABEL] };
  return { uid, labelled, mark: annotations?.[MARK_ANNOTATION] };
}

async function recordedOwner(site: FluxSite, named: ObjectName, context: ResourceContext): Promise<Owner | undefined> {
  const holdsIt = ({ state: { delivered } = {} }: Claimant): boolean =>
    Array.isArray(delivered)
      ? delivered.some((each: DeliveredObject) => keyOf(each) === keyOf(named))
      : Boolean(delivered);
  const claimants = await context.store.watchers<Claimant>(claimTopic(site, named));
  return claimants.find((claimant) => claimant.uid !== site.owner.uid && holdsIt(claimant));
}
