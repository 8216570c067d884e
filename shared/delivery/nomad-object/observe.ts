import type { NomadHost } from "../../clusters/host/host.ts";
import { notOwned } from "../../clusters/ownership/claim.ts";
import {
  findOtherOwner,
  requireNoOtherOwner,
  unresolvedAttempts,
  wordingOf,
  type NomadClaim,
} from "../../clusters/ownership/nomad-claim.ts";
import { FleetsyncError } from "../../common/errors.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { NomadObject, ObjectAttempt, ObjectKind, ObjectProperties, ObjectResource } from "./kind.ts";
import { RemoteObjects } from "./remote.ts";

/** The objects in Nomad that a resource's name and recorded attempts lead to. */
export interface Observation {
  remote: RemoteObjects;
  claim: NomadClaim;
  /** The one that this resource made or adopted. */
  ours?: NomadObject;
  /** Further objects that it made, when a create whose reply was lost was sent again. */
  duplicates: NomadObject[];
  /** Those of the same name that it did not make. */
  others: NomadObject[];
  /** The attempts that have made no object so far, and may still arrive. */
  attempts: ObjectAttempt[];
}

export function objectClaimOf(kind: ObjectKind, host: NomadHost, resource: ObjectResource): NomadClaim {
  const { properties } = resource.spec;
  const { nomadName, namespace = "" } = properties;
  return {
    ownerUid: resource.uid,
    description: new RemoteObjects(kind, host.client, namespace).describe(nomadName),
    // An object with a generated key can be asked for by its name or by that key, so all of a kind share a topic.
    topic: `nomad:${host.id}/${kind.noun}/${namespace}/${kind.generatedKey ? "" : nomadName}`,
    identity: identityOf(kind, properties),
  };
}

function identityOf({ identifiedBy, nameScope }: ObjectKind, properties: ObjectProperties): string {
  if (identifiedBy) return JSON.stringify(identifiedBy.map((field) => properties[field] ?? ""));
  const scope = nameScope && properties[nameScope];
  return scope ? JSON.stringify([properties.nomadName, scope]) : properties.nomadName;
}

/**
 * Few Nomad objects have room for a mark. One is ours if we recorded it, or if it appeared after an attempt that we
 * recorded and is exactly what that attempt sent.
 */
export async function observeObject(kind: ObjectKind, host: NomadHost, resource: ObjectResource): Promise<Observation> {
  const lookedAtMs = host.runtime.nowMs();
  const { properties } = resource.spec;
  const { delivered, attempts = [] } = resource.state ?? {};
  const remote = new RemoteObjects(kind, host.client, properties.namespace);
  const atKey = delivered && (await remote.read(delivered.key));
  const recorded = atKey && (atKey.CreateIndex === delivered.createIndex || !kind.list) ? atKey : undefined;

  const made = new Map<string, NomadObject>();
  const unanswered: ObjectAttempt[] = [];
  for (const attempt of attempts) {
    // An update makes no object under a generated key. One sent to a name does, if it arrives after a delete.
    const candidates = attempt.key && kind.generatedKey ? [] : await remote.named(attempt.properties);
    const result = candidates.find(
      (live) =>
        live.CreateIndex > attempt.afterIndex &&
        live.CreateIndex !== recorded?.CreateIndex &&
        !made.has(remote.keyOf(live)) &&
        remote.differences(attempt.properties, live).length === 0,
    );
    if (result) made.set(remote.keyOf(result), result);
    else unanswered.push(attempt);
  }

  const [ours, ...duplicates] = [recorded ?? [], ...made.values()].flat();
  const others = ours ? [] : await remote.named(properties);
  const found = ours ?? others[0];
  const claim = { ...objectClaimOf(kind, host, resource), key: found && remote.keyOf(found) };
  return { remote, claim, ours, duplicates, others, attempts: unresolvedAttempts(unanswered, lookedAtMs) };
}

/** Throws unless the resource may write. Gives the object to write to, if there is one. */
export async function claimObject(
  kind: ObjectKind,
  { spec, state }: ObjectResource,
  { claim, ours, others }: Observation,
  context: ResourceContext,
): Promise<NomadObject | undefined> {
  if (ours && ours.CreateIndex === state?.delivered?.createIndex) return ours;
  // If our attempt has made an object, other resources' attempts are not checked. Otherwise two that each had one on
  // record would back off from each other for ever.
  if (!ours) await requireNoOtherOwner(claim, context);
  if (ours || others.length === 0) return ours;
  if (!spec.properties.adopt && kind.list) throw notOwned(wordingOf(claim));
  if (others.length === 1) return others[0];
  throw new FleetsyncError("TargetAmbiguous", {
    problem: `There is more than one ${claim.description}.`,
    remedy: "Give the id of the one to adopt as nomadName.",
  });
}

/** Those of the objects that no other resource has taken since. */
export async function unclaimed(
  objects: readonly NomadObject[],
  { remote, claim }: Observation,
  context: ResourceContext,
): Promise<NomadObject[]> {
  const otherOwners = await Promise.all(
    objects.map((live) => remote.keyOf(live)).map((key) => findOtherOwner({ ...claim, identity: key, key }, context)),
  );
  return objects.filter((_, index) => !otherOwners[index]);
}
