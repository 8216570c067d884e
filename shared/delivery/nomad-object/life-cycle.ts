// Reconciles, removes, checks for drift and dry-runs an object of any `ObjectKind`.

import { detectDriftByListing } from "../../clusters/drift.ts";
import { clusterOf } from "../../clusters/host/host.ts";
import { findNomadHost, openNomadHost } from "../../clusters/nomad/host.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { withRecordedAttempt, findOtherOwner, mayOwnObject } from "../../clusters/ownership/nomad-claim.ts";
import { FleetsyncError } from "../../common/errors.ts";
import { getPath, removePath } from "../../common/json.ts";
import type { Decision, DriftReport, Outcome, PlannedChange } from "../../engine/index.ts";
import type { ResourceContext, ResourcePass } from "../../framework/define.ts";
import { CALL_TIMEOUT_MS } from "../../providers/net/transport.ts";
import type { NomadObject, ObjectKind, ObjectProperties, ObjectResource, ObjectState } from "./kind.ts";
import { observeObject, objectClaimOf, claimObject, type Observation } from "./observe.ts";
import { RemoteObjects } from "./remote.ts";
import { isBlank, wireName } from "./wire.ts";

const POLL_MS = 500;
/** After this long, another pass's create has been answered or has timed out. */
const CREATE_IN_FLIGHT_MS = CALL_TIMEOUT_MS + 2000;

type Pass = ResourcePass<ObjectState>;
type Digests = Record<string, string>;

export async function reconcileObject(
  kind: ObjectKind,
  resource: ObjectResource,
  pass: Pass,
): Promise<Outcome<ObjectState>> {
  await pass.watch([clusterOf(resource)]);
  const host = await openNomadHost(clusterOf(resource), pass);
  return pass.apply({
    watch: [objectClaimOf(kind, host, resource).topic],
    read: async () => decide(kind, resource, await observeObject(kind, host, resource), pass),
  });
}

async function decide(
  kind: ObjectKind,
  resource: ObjectResource,
  observation: Observation,
  pass: Pass,
): Promise<Decision<Outcome<ObjectState>>> {
  const { remote, claim, attempts, ours } = observation;
  const live = await claimObject(kind, resource, observation, pass);
  const isCreateUnderWay = attempts.some(({ atMs, key }) => !key && pass.runtime.nowMs() - atMs < CREATE_IN_FLIGHT_MS);
  if (!live && kind.generatedKey && isCreateUnderWay) {
    return {
      result: { kind: "again", afterMs: POLL_MS, waitingFor: `the result of creating the ${claim.description}` },
    };
  }

  const duplicates = await unclaimed(observation.duplicates, observation, pass);
  const { properties } = (await pass.unseal(resource)).spec;
  const digests = await digestsOf(kind, resource.uid, properties, pass);
  const state = { ...resource.state, identity: claim.identity, attempts };
  const mustWrite = !live || changesTo(kind, resource, { remote, live, digests }).length > 0;
  const outcomeFor = (
    now: NomadObject,
    { isVerified = true, modifyIndex = now.ModifyIndex } = {},
  ): Outcome<ObjectState> => {
    const delivered = { ...deliveredOf(kind, remote, now, digests), modifyIndex, isVerified };
    return outcomeOf(kind, resource, now, { ...state, delivered });
  };
  const isOursAndRight = live && ours && !mustWrite;
  if (isOursAndRight && duplicates.length === 0) return { result: outcomeFor(live) };

  async function write(): Promise<Outcome<ObjectState>> {
    for (const duplicate of duplicates) await remote.remove(duplicate);
    if (isOursAndRight) return outcomeFor(live);
    // An object that an earlier attempt made is recorded as delivered now, because this save drops that attempt.
    const known = ours ? { ...state, delivered: deliveredOf(kind, remote, ours, state.delivered?.digests) } : state;
    const attempt = {
      atMs: pass.runtime.nowMs(),
      afterIndex: Math.max(live?.CreateIndex ?? 0, ...observation.others.map((other) => other.CreateIndex)),
      key: live && remote.keyOf(live),
      properties: resource.spec.properties,
    };
    const save = (next: ObjectState): Promise<void> => pass.save({ state: next });
    const { key, index } = await withRecordedAttempt(
      pass,
      { state: known, attempt, claim: ours ? undefined : claim, save },
      async () =>
        live && !mustWrite
          ? { key: remote.keyOf(live), index: live.ModifyIndex }
          : remote.write(properties, live, { quote: isBlank(digests) }),
    );
    const written = await remote.read(key);
    if (!written) throw targetChanged(claim.description);
    // At the write's own index, any difference is only Nomad's way of putting it.
    if (written.ModifyIndex === index) return outcomeFor(written);

    // Someone else may have written in between, and the sweep must not take their change for ours.
    const differs = remote.differences(properties, written).length > 0;
    if (differs && index !== undefined && written.CreateIndex > index) throw targetChanged(claim.description);
    const mayHideChange = kind.hidesChanges && index !== undefined && !isBlank(digests);
    return differs || mayHideChange
      ? outcomeFor(written, { isVerified: false, modifyIndex: index })
      : outcomeFor(written);
  }
  return { write };
}

function outcomeOf(
  kind: ObjectKind,
  { spec }: ObjectResource,
  live: NomadObject,
  state: ObjectState,
): Outcome<ObjectState> {
  // Nomad silently ignores a field that its version does not know.
  const ignored = Object.keys(kind.fields).filter(
    (name) => !isBlank(spec.properties[name]) && !(wireName(name) in live),
  );
  if (ignored.length > 0) {
    const problem = `This version of Nomad does not keep ${ignored.map((name) => `properties.${name}`).join(", ")}.`;
    const error = new FleetsyncError("NomadFieldIgnored", { problem, remedy: "Leave that out, or upgrade Nomad." });
    return { kind: "failed", error, state };
  }
  const waitingFor = kind.awaits?.(live);
  return waitingFor ? { kind: "again", afterMs: POLL_MS, waitingFor, state } : { kind: "done", state };
}

export async function removeObject(
  kind: ObjectKind,
  resource: ObjectResource,
  pass: Pass,
): Promise<Outcome<ObjectState>> {
  const keeps = resource.spec.properties.deletionPolicy === "Retain" || !kind.list;
  const host = !keeps && mayOwnObject(resource.state) && (await findNomadHost(clusterOf(resource), pass));
  if (!host) return { kind: "done", state: {} };
  return pass.apply<Outcome<ObjectState>>({
    watch: [],
    async read() {
      const observation = await observeObject(kind, host, resource);
      const toDelete = await unclaimed([observation.ours ?? [], observation.duplicates].flat(), observation, pass);
      // The tombstone keeps only what could still arrive, so it has no way to touch a later object of the same name.
      const result = { kind: "done", state: { attempts: observation.attempts } } as const;
      if (toDelete.length === 0) return { result };
      return {
        async write() {
          for (const live of toDelete) await observation.remote.remove(live);
          return result;
        },
      };
    },
  });
}

/** Those of the objects that no other resource has taken since. */
async function unclaimed(
  objects: readonly NomadObject[],
  { remote, claim }: Observation,
  pass: Pass,
): Promise<NomadObject[]> {
  const otherOwners = await Promise.all(
    objects.map((live) => remote.keyOf(live)).map((key) => findOtherOwner({ ...claim, identity: key, key }, pass)),
  );
  return objects.filter((_, index) => !otherOwners[index]);
}

export function detectObjectDrift(
  kind: ObjectKind,
  resources: readonly ObjectResource[],
  context: ResourceContext,
): Promise<DriftReport<ObjectResource>> {
  const [first] = resources;
  const relevant = resources.filter((resource) => !resource.deleting || mayOwnObject(resource.state));
  const clusterId = first && relevant.length > 0 ? clusterOf(first) : undefined;
  return detectDriftByListing(relevant, { clusterId, context }, async ({ client }) => {
    const remote = new RemoteObjects(kind, client, first?.spec.properties.namespace);
    const listed = new Map((await remote.list()).map((stub) => [remote.keyOf(stub), stub.ModifyIndex]));
    return ({ deleting, state: { delivered, attempts = [] } = {} }) =>
      !!deleting ||
      !delivered?.isVerified ||
      attempts.length > 0 ||
      listed.get(delivered.key) !== delivered.modifyIndex;
  });
}

export async function whatIfObject(
  kind: ObjectKind,
  unsealed: ObjectResource,
  context: ResourceContext,
): Promise<PlannedChange[]> {
  const draft = { ...unsealed, spec: structuredClone(unsealed.spec) };
  for (const path of Object.keys(kind.writeOnly ?? {})) removePath(draft.spec.properties, path);
  const observation = await observeObject(kind, await openNomadHost(clusterOf(draft), context), draft);
  const target = observation.claim.description;
  const live = await claimObject(kind, draft, observation, context);
  if (!live) return [{ target, action: "Create" }];
  const digests = await digestsOf(kind, draft.uid, unsealed.spec.properties, context);
  const keys = changesTo(kind, draft, { remote: observation.remote, live, digests });
  if (!observation.ours && kind.list) return [{ target, action: "Adopt", keys }];
  return keys.length > 0 ? [{ target, action: "Change", keys }] : [];
}

/** The fields that a write would change. */
function changesTo(
  kind: ObjectKind,
  { spec, state }: ObjectResource,
  { remote, live, digests }: { remote: RemoteObjects; live: NomadObject; digests: Digests },
): string[] {
  const { delivered } = state ?? {};
  const isAsLastWritten =
    live.CreateIndex === delivered?.createIndex && !(kind.hidesChanges && live.ModifyIndex !== delivered.modifyIndex);
  const hidden = Object.keys({ ...digests, ...delivered?.digests }).filter(
    (path) => !isAsLastWritten || digests[path] !== delivered?.digests[path],
  );
  return [...remote.differences(spec.properties, live), ...hidden].sort();
}

async function digestsOf(
  kind: ObjectKind,
  uid: string,
  properties: ObjectProperties,
  context: ResourceContext,
): Promise<Digests> {
  const digests: Digests = {};
  for (const path of Object.keys(kind.writeOnly ?? {})) {
    const value = getPath(properties, path);
    if (value !== undefined) digests[path] = await context.digest(JSON.stringify([uid, value]));
  }
  return digests;
}

function deliveredOf(
  kind: ObjectKind,
  remote: RemoteObjects,
  live: NomadObject,
  digests: Digests = {},
): NonNullable<ObjectState["delivered"]> {
  const shown = Object.fromEntries((kind.shows ?? []).map((field) => [field, live[wireName(field)] ?? undefined]));
  return { key: remote.keyOf(live), createIndex: live.CreateIndex, modifyIndex: live.ModifyIndex, digests, shown };
}
