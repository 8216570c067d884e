import { detectDriftByListing } from "../../clusters/drift.ts";
import { clusterOf } from "../../clusters/host/parent.ts";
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
/** By then another pass's create has been answered, or given up. */
const CREATE_PATIENCE_MS = CALL_TIMEOUT_MS + 2000;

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
  sighting: Observation,
  pass: Pass,
): Promise<Decision<Outcome<ObjectState>>> {
  const { remote, stake, attempts, ours } = sighting;
  const held = await claimObject(kind, resource, sighting, pass);
  const isCreateUnderWay = attempts.some(({ atMs, key }) => !key && pass.runtime.nowMs() - atMs < CREATE_PATIENCE_MS);
  if (!held && kind.generatedKey && isCreateUnderWay) {
    return {
      result: { kind: "again", afterMs: POLL_MS, waitingFor: `the result of creating the ${stake.description}` },
    };
  }

  const duplicates = await unclaimed(sighting.duplicates, sighting, pass);
  const { properties } = (await pass.unseal(resource)).spec;
  const digests = await digestsOf(kind, resource.uid, properties, pass);
  const state = { ...resource.state, identity: stake.identity, attempts };
  const mustWrite = !held || changesTo(kind, resource, { remote, held, digests }).length > 0;
  const outcomeFor = (now: NomadObject): Outcome<ObjectState> =>
    conclude(kind, resource, now, { ...state, delivered: recordOf(kind, remote, now, digests) });
  const isOursAndRight = held && ours && !mustWrite;
  if (isOursAndRight && duplicates.length === 0) return { result: outcomeFor(held) };

  async function write(): Promise<Outcome<ObjectState>> {
    for (const duplicate of duplicates) await remote.remove(duplicate);
    if (isOursAndRight) return outcomeFor(held);
    // What an earlier attempt made is recorded now, since that attempt is being forgotten.
    const known = ours ? { ...state, delivered: recordOf(kind, remote, ours, state.delivered?.digests) } : state;
    const attempt = {
      atMs: pass.runtime.nowMs(),
      afterIndex: Math.max(held?.CreateIndex ?? 0, ...sighting.others.map((other) => other.CreateIndex)),
      key: held && remote.keyOf(held),
      properties: resource.spec.properties,
    };
    const save = (next: ObjectState): Promise<void> => pass.save({ state: next });
    const key = await withRecordedAttempt(
      pass,
      { state: known, attempt, stake: ours ? undefined : stake, save },
      async () =>
        held && !mustWrite ? remote.keyOf(held) : remote.write(properties, held, { quote: isBlank(digests) }),
    );
    const written = await remote.read(key);
    if (!written) throw targetChanged(stake.description);
    return outcomeFor(written);
  }
  return { write };
}

function conclude(
  kind: ObjectKind,
  { spec }: ObjectResource,
  held: NomadObject,
  state: ObjectState,
): Outcome<ObjectState> {
  // Nomad passes over a field that it does not know, with no word.
  const ignored = Object.keys(kind.fields).filter(
    (name) => !isBlank(spec.properties[name]) && !(wireName(name) in held),
  );
  if (ignored.length > 0) {
    const problem = `This version of Nomad does not keep ${ignored.map((name) => `properties.${name}`).join(", ")}.`;
    const error = new FleetsyncError("NomadFieldIgnored", { problem, remedy: "Leave that out, or upgrade Nomad." });
    return { kind: "failed", error, state };
  }
  const waitingFor = kind.awaits?.(held);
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
      const sighting = await observeObject(kind, host, resource);
      const doomed = await unclaimed([sighting.ours ?? [], sighting.duplicates].flat(), sighting, pass);
      // The tombstone keeps only what could still arrive, so it has no way to touch a later object of the same name.
      const result = { kind: "done", state: { attempts: sighting.attempts } } as const;
      if (doomed.length === 0) return { result };
      return {
        async write() {
          for (const held of doomed) await sighting.remote.remove(held);
          return result;
        },
      };
    },
  });
}

/** Those of the objects that no other resource has taken since. */
async function unclaimed(
  objects: readonly NomadObject[],
  { remote, stake }: Observation,
  pass: Pass,
): Promise<NomadObject[]> {
  const rivals = await Promise.all(
    objects.map((held) => remote.keyOf(held)).map((key) => findOtherOwner({ ...stake, identity: key, key }, pass)),
  );
  return objects.filter((_, index) => !rivals[index]);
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
      !!deleting || !delivered || attempts.length > 0 || listed.get(delivered.key) !== delivered.modifyIndex;
  });
}

export async function whatIfObject(
  kind: ObjectKind,
  unsealed: ObjectResource,
  context: ResourceContext,
): Promise<PlannedChange[]> {
  const draft = { ...unsealed, spec: structuredClone(unsealed.spec) };
  for (const path of Object.keys(kind.writeOnly ?? {})) removePath(draft.spec.properties, path);
  const sighting = await observeObject(kind, await openNomadHost(clusterOf(draft), context), draft);
  const target = sighting.stake.description;
  const held = await claimObject(kind, draft, sighting, context);
  if (!held) return [{ target, action: "Create" }];
  const digests = await digestsOf(kind, draft.uid, unsealed.spec.properties, context);
  const keys = changesTo(kind, draft, { remote: sighting.remote, held, digests });
  if (!sighting.ours && kind.list) return [{ target, action: "Adopt", keys }];
  return keys.length > 0 ? [{ target, action: "Change", keys }] : [];
}

/** The fields that a write would change. */
function changesTo(
  kind: ObjectKind,
  { spec, state }: ObjectResource,
  { remote, held, digests }: { remote: RemoteObjects; held: NomadObject; digests: Digests },
): string[] {
  const { delivered } = state ?? {};
  const isAsLeft =
    held.CreateIndex === delivered?.createIndex && !(kind.hidesChanges && held.ModifyIndex !== delivered.modifyIndex);
  const hidden = Object.keys({ ...digests, ...delivered?.digests }).filter(
    (path) => !isAsLeft || digests[path] !== delivered?.digests[path],
  );
  return [...remote.differences(spec.properties, held), ...hidden].sort();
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

function recordOf(
  kind: ObjectKind,
  remote: RemoteObjects,
  held: NomadObject,
  digests: Digests = {},
): ObjectState["delivered"] {
  const shown = Object.fromEntries((kind.shows ?? []).map((field) => [field, held[wireName(field)] ?? undefined]));
  return { key: remote.keyOf(held), createIndex: held.CreateIndex, modifyIndex: held.ModifyIndex, digests, shown };
}
