// The rules of `clusters/ownership`, applied to a Nomad object. Which object is a resource's follows from its own state,
// in `observe.ts`. The mark adds what that cannot know: another installation's claim, and writes that the store has lost.

import type { NomadHost } from "../../clusters/host/host.ts";
import { MarkVariable, type MarkWriter } from "../../clusters/nomad/mark-variable.ts";
import { checkAccess, ownershipOf, type WantedObject } from "../../clusters/ownership/access.ts";
import type { Ownership } from "../../clusters/ownership/judge.ts";
import { wordingOf } from "../../clusters/ownership/nomad-claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import type { ObjectPlace } from "../../clusters/ownership/signed-mark.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { NomadObject, ObjectKind, ObjectResource } from "./kind.ts";
import type { Observation } from "./observe.ts";

/** The marks of objects that belong to no namespace are in `default`, which cannot be deleted. */
export function markNamespaceOf({ spec }: ObjectResource): string {
  return spec.properties.namespace ?? "default";
}

export function markLocationOf(
  kind: ObjectKind,
  resource: ObjectResource,
  key: string,
): Pick<ObjectPlace, "namespace" | "name"> {
  return { namespace: markNamespaceOf(resource), name: `${kind.noun}/${key}` };
}

/** A singleton is always the same object, whatever its indexes. */
export function uidOf(kind: ObjectKind, createIndex: number): string {
  return kind.list ? String(createIndex) : "default";
}

export function readMark(
  kind: ObjectKind,
  host: NomadHost,
  resource: ObjectResource,
  key: string,
): Promise<MarkVariable> {
  return MarkVariable.read(host, markLocationOf(kind, resource, key), resource.state?.mark);
}

/** The mark of the object that is there, or else of the one that was. */
export function readPresentMark(
  kind: ObjectKind,
  host: NomadHost,
  resource: ObjectResource,
  { claim }: Observation,
): Promise<MarkVariable> {
  return readMark(
    kind,
    host,
    resource,
    claim.key ?? resource.state?.delivered?.key ?? resource.spec.properties.nomadName,
  );
}

/** An object that a resource may write as far as its state can tell, and its mark. */
export interface MarkedObject {
  observation: Observation;
  live: NomadObject | undefined;
  variable: MarkVariable;
}

/** Throws if the mark says that the object is not the resource's to write. */
export async function writerOf(
  kind: ObjectKind,
  resource: ObjectResource,
  marked: MarkedObject & { order: WriteOrder },
  context: ResourceContext,
): Promise<MarkWriter> {
  const { live, variable, order, observation } = marked;
  const wanted = wantedBy(kind, resource, marked);
  const uid = live && uidOf(kind, live.CreateIndex);
  // What a deleted resource has left behind is no more in the way than an object with no mark.
  const isMarkInForce = (await ownershipByMark(kind, resource, marked, context))?.kind !== "someoneElses";
  const unmarked = uid && uid === wanted.record?.objectUid ? { uid, labelled: {}, mark: undefined } : undefined;
  const request = {
    ...wanted,
    ...wordingOf(observation.claim),
    order,
    adopt: resource.spec.properties.adopt,
    yieldedAt: resource.state?.yieldedAt,
    // `claimObject` has asked that.
    recordedOwner: () => Promise.resolve(undefined),
  };
  const found = (isMarkInForce ? variable.describe(uid) : undefined) ?? unmarked;
  return { owner: wanted.owner, order, access: await checkAccess(request, found, context) };
}

/** Gives nothing if the object has no genuine mark. */
export async function ownershipByMark(
  kind: ObjectKind,
  resource: ObjectResource,
  marked: MarkedObject,
  context: ResourceContext,
): Promise<Ownership | undefined> {
  const found = marked.variable.describe(marked.live && uidOf(kind, marked.live.CreateIndex));
  return found && ownershipOf(wantedBy(kind, resource, marked), found, context);
}

function wantedBy(
  kind: ObjectKind,
  { id, uid, state }: ObjectResource,
  { variable, observation }: MarkedObject,
): WantedObject {
  const last = state?.delivered;
  const record = last && { objectUid: uidOf(kind, last.createIndex), claimedAtMs: state.mark?.claimedAtMs };
  return { owner: { id, uid }, place: variable.place, topic: observation.claim.topic, record };
}
