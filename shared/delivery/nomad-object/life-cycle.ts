import { surveyByListing } from "../../clusters/drift.ts";
import { clusterOf } from "../../clusters/host/parent.ts";
import { findNomadHost, openNomadHost } from "../../clusters/nomad/host.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { announced, findRival, mayHold } from "../../clusters/ownership/nomad-claim.ts";
import { FleetsyncError } from "../../common/errors.ts";
import { getPath, removePath } from "../../common/json.ts";
import type { Outcome, PlannedChange, Survey } from "../../engine/index.ts";
import type { ResourceContext, ResourcePass } from "../../framework/define.ts";
import { CALL_TIMEOUT_MS } from "../../providers/net/circuit-breaker.ts";
import type { Held, ObjectKind, ObjectProperties, ObjectResource, ObjectState } from "./kind.ts";
import { sight, stakeOf, takeHold, type Sighting } from "./observe.ts";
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
  await pass.watch([stakeOf(kind, host, resource).topic]);
  const sighting = await sight(kind, host, resource);
  const { remote, stake, attempts } = sighting;
  let held = await takeHold(kind, resource, sighting, pass);
  if (!held && kind.generatedKey && attempts.some(({ atMs, key }) => !key && Date.now() - atMs < CREATE_PATIENCE_MS)) {
    return { kind: "again", afterMs: POLL_MS, waitingFor: `the result of creating the ${stake.description}` };
  }
  await removeAll(sighting.duplicates, sighting, pass);

  const { properties } = (await pass.unseal(resource)).spec;
  const digests = await digestsOf(kind, resource.uid, properties, pass);
  const state = { ...resource.state, identity: stake.identity, attempts };
  const mustWrite = !held || changesTo(kind, resource, { remote, held, digests }).length > 0;
  if (mustWrite || !sighting.ours) {
    const before = held;
    // What an earlier attempt made is recorded now, since that attempt is being forgotten.
    const known = sighting.ours
      ? { ...state, delivered: recordOf(kind, remote, sighting.ours, state.delivered?.digests) }
      : state;
    const afterIndex = Math.max(held?.CreateIndex ?? 0, ...sighting.others.map((other) => other.CreateIndex));
    const attempt = {
      atMs: Date.now(),
      afterIndex,
      key: held && remote.keyOf(held),
      properties: resource.spec.properties,
    };
    const key = await announced(pass, { state: known, attempt, stake: sighting.ours ? undefined : stake }, async () =>
      before && !mustWrite ? remote.keyOf(before) : remote.write(properties, before, { quote: isBlank(digests) }),
    );
    held = await remote.read(key);
  }
  if (!held) throw targetChanged(stake.description);
  return conclude(kind, resource, held, { ...state, delivered: recordOf(kind, remote, held, digests) });
}

function conclude(kind: ObjectKind, { spec }: ObjectResource, held: Held, state: ObjectState): Outcome<ObjectState> {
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
  const host = !keeps && mayHold(resource.state) && (await findNomadHost(clusterOf(resource), pass));
  if (!host) return { kind: "done", state: {} };
  const sighting = await sight(kind, host, resource);
  await removeAll([sighting.ours ?? [], sighting.duplicates].flat(), sighting, pass);
  // The tombstone keeps only what could still arrive, so it has no way to touch a later object of the same name.
  return { kind: "done", state: { attempts: sighting.attempts } };
}

/** Spares one that another resource has taken since. */
async function removeAll(objects: readonly Held[], { remote, stake }: Sighting, pass: Pass): Promise<void> {
  for (const held of objects) {
    const key = remote.keyOf(held);
    if (await findRival({ ...stake, identity: key, key }, pass)) continue;
    await pass.confirm();
    await remote.remove(held);
  }
}

export function surveyObjects(
  kind: ObjectKind,
  resources: readonly ObjectResource[],
  context: ResourceContext,
): Promise<Survey<ObjectResource>> {
  const [first] = resources;
  const relevant = resources.filter((resource) => !resource.deleting || mayHold(resource.state));
  const clusterId = first && relevant.length > 0 ? clusterOf(first) : undefined;
  return surveyByListing(relevant, { clusterId, context }, async ({ client }) => {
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
  const sighting = await sight(kind, await openNomadHost(clusterOf(draft), context), draft);
  const target = sighting.stake.description;
  const held = await takeHold(kind, draft, sighting, context);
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
  { remote, held, digests }: { remote: RemoteObjects; held: Held; digests: Digests },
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
  held: Held,
  digests: Digests = {},
): ObjectState["delivered"] {
  const shown = Object.fromEntries((kind.shows ?? []).map((field) => [field, held[wireName(field)] ?? undefined]));
  return { key: remote.keyOf(held), createIndex: held.CreateIndex, modifyIndex: held.ModifyIndex, digests, shown };
}
