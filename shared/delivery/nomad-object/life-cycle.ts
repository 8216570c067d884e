// Reconciles, checks for drift and dry-runs an object of any `ObjectKind`.

import { detectDriftByListing } from "../../clusters/drift.ts";
import { clusterOf, type NomadHost } from "../../clusters/host/host.ts";
import { openNomadHost } from "../../clusters/nomad/host.ts";
import { listMarks } from "../../clusters/nomad/mark-variable.ts";
import { AdoptedAway, checkOrder } from "../../clusters/ownership/access.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { reconcileInSpecOrder, specOrderOf } from "../../clusters/ownership/in-spec-order.ts";
import { withRecordedAttempt, mayOwnObject } from "../../clusters/ownership/nomad-claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import { FleetsyncError } from "../../common/errors.ts";
import { getPath, removePath } from "../../common/json.ts";
import type { Decision, DriftReport, Outcome, PlannedChange } from "../../engine/index.ts";
import type { ResourceContext, ResourcePass } from "../../framework/define.ts";
import { CALL_TIMEOUT_MS } from "../../providers/net/transport.ts";
import type { NomadObject, ObjectKind, ObjectProperties, ObjectResource, ObjectState } from "./kind.ts";
import { markLocationOf, markNamespaceOf, readMark, readPresentMark, uidOf, writerOf } from "./marks.ts";
import { observeObject, objectClaimOf, claimObject, unclaimed } from "./observe.ts";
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
  const { topic, description } = objectClaimOf(kind, host, resource);
  return reconcileInSpecOrder(resource, { description, pass }, async (order, state) => {
    try {
      return await pass.apply({
        watch: [topic],
        read: () => decide(kind, { ...resource, state }, { host, order }, pass),
      });
    } catch (error) {
      if (!(error instanceof AdoptedAway)) throw error;
      return { kind: "failed", error, state: { ...state, yieldedAt: error.position } };
    }
  });
}

async function decide(
  kind: ObjectKind,
  resource: ObjectResource,
  { host, order }: { host: NomadHost; order: WriteOrder },
  pass: Pass,
): Promise<Decision<Outcome<ObjectState>>> {
  const observation = await observeObject(kind, host, resource);
  const { remote, claim, attempts, ours } = observation;
  const live = await claimObject(kind, resource, observation, pass);
  let variable = await readPresentMark(kind, host, resource, observation);
  const writer = await writerOf(kind, resource, { observation, live, variable, order }, pass);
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
    return outcomeOf(kind, resource, now, {
      ...state,
      delivered,
      mark: variable.recordFor(writer),
      yieldedAt: undefined,
    });
  };
  const isOursAndRight = live && ours && !mustWrite;
  const isMarkDue = live && variable.isDue(writer, uidOf(kind, live.CreateIndex));
  if (isOursAndRight && !isMarkDue && duplicates.length === 0) return { result: outcomeFor(live) };

  /** An object that is made anew under a key of Nomad's choosing has its mark in a new place. */
  async function mark(object: NomadObject): Promise<void> {
    const key = remote.keyOf(object);
    const formerKey = resource.state?.delivered?.key;
    if (variable.place.name !== markLocationOf(kind, resource, key).name)
      variable = await readMark(kind, host, resource, key);
    await variable.write(writer, uidOf(kind, object.CreateIndex), pass);
    if (formerKey !== undefined && formerKey !== key)
      await (await readMark(kind, host, resource, formerKey)).remove(resource);
  }

  async function write(): Promise<Outcome<ObjectState>> {
    checkOrder(writer.access.ownership, order, claim.description);
    for (const duplicate of duplicates) await remote.remove(duplicate);
    if (isOursAndRight) {
      if (isMarkDue) await mark(live);
      return outcomeFor(live);
    }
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
      { state: { ...known, markedKey: attempt.key }, attempt, claim: ours ? undefined : claim, save },
      async () => {
        if (live) await mark(live);
        if (live && !mustWrite) return { key: remote.keyOf(live), index: live.ModifyIndex };
        return remote.write(properties, live, { quote: isBlank(digests) });
      },
    );
    const written = await remote.read(key);
    if (!written) throw targetChanged(claim.description);
    // At the write's own index, any difference is only Nomad's way of putting it. At another, someone else may have
    // written in between, and the sweep must not take their change for ours.
    const isAsWritten = written.ModifyIndex === index;
    const differs = !isAsWritten && remote.differences(properties, written).length > 0;
    if (differs && index !== undefined && written.CreateIndex > index) throw targetChanged(claim.description);
    await mark(written);
    const mayHideChange = !isAsWritten && kind.hidesChanges && index !== undefined && !isBlank(digests);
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

export function detectObjectDrift(
  kind: ObjectKind,
  resources: readonly ObjectResource[],
  context: ResourceContext,
): Promise<DriftReport<ObjectResource>> {
  const [first] = resources;
  const relevant = resources.filter(
    (resource) => !resource.deleting || mayOwnObject(resource.state) || resource.state?.markedKey,
  );
  const clusterId = first && relevant.length > 0 ? clusterOf(first) : undefined;
  return detectDriftByListing(relevant, { clusterId, context }, async (host) => {
    const remote = new RemoteObjects(kind, host.client, first?.spec.properties.namespace);
    const listed = new Map((await remote.list()).map((stub) => [remote.keyOf(stub), stub.ModifyIndex]));
    const markIndexOf = await listMarks(host, first ? markNamespaceOf(first) : "default");
    return (resource) => {
      const { delivered, attempts = [], mark } = resource.state ?? {};
      if (resource.deleting || !delivered?.isVerified || attempts.length > 0) return true;
      const markIndex = markIndexOf(markLocationOf(kind, resource, delivered.key));
      return listed.get(delivered.key) !== delivered.modifyIndex || markIndex !== mark?.modifyIndex;
    };
  });
}

export async function whatIfObject(
  kind: ObjectKind,
  unsealed: ObjectResource,
  context: ResourceContext,
): Promise<PlannedChange[]> {
  const draft = { ...unsealed, spec: structuredClone(unsealed.spec) };
  for (const path of Object.keys(kind.writeOnly ?? {})) removePath(draft.spec.properties, path);
  const host = await openNomadHost(clusterOf(draft), context);
  const observation = await observeObject(kind, host, draft);
  const target = observation.claim.description;
  const live = await claimObject(kind, draft, observation, context);
  const variable = await readPresentMark(kind, host, draft, observation);
  const { access } = await writerOf(kind, draft, { observation, live, variable, order: specOrderOf(draft) }, context);
  if (!live) return [{ target, action: "Create" }];
  const digests = await digestsOf(kind, draft.uid, unsealed.spec.properties, context);
  const keys = changesTo(kind, draft, { remote: observation.remote, live, digests });
  if (access.adopting || (!observation.ours && kind.list)) return [{ target, action: "Adopt", keys }];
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
