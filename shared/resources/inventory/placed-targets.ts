// The inventory's targets for the secrets that placements deliver.

import { faultOf } from "../../clusters/fault.ts";
import { templateNames } from "../../delivery/secret/shape/templates.ts";
import type { SyncState } from "../../delivery/secret/state.ts";
import type { ResourceRecord } from "../../engine/index.ts";
import type { Target } from "../placements/payloads/payload.ts";
import { stateIn } from "../placements/progress/members.ts";
import {
  MEMBER,
  REVISION,
  revisionName,
  type Placement,
  type Revision,
  type Rollout,
  type MemberStatus,
} from "../placements/records/model.ts";
import { resolveFor } from "../placements/selection/members.ts";
import { versionIn } from "../placements/selection/vault-versions.ts";
import { keySources, type Variant } from "../placements/spec/schema.ts";
import { statusOf, type PlacementStatus } from "../placements/status/status.ts";
import { verdictOf } from "../placements/targets/verdict.ts";
import type { InventoryTarget } from "./items.ts";
import type { Lookups } from "./lookups.ts";
import { isBehindVault, measureObjects, withObjects, type MeasuredObject, type Wanted } from "./objects.ts";
import { reasonOf, targetStatusOf, type TargetStatus } from "./target-status.ts";
import { describeTarget } from "./targets.ts";

interface PlacementView {
  placement: Placement;
  rollout: Rollout;
  status: PlacementStatus;
  members: Map<string, MemberStatus>;
}

/**
 * Describes one of the internal records, one for each member and namespace, through which a placement delivers a
 * secret.
 */
export async function describeDelivery(record: ResourceRecord, lookups: Lookups): Promise<InventoryTarget[]> {
  const target = record as unknown as Target<SyncState>;
  const { placementId, targetName } = target.spec;
  const { state } = target;
  const view = await viewOf(placementId, lookups);
  const member = view?.members.get(target.spec.member);
  const variant = view && member && (await variantOf(view, member, lookups));
  const reached = view && member ? placedStatus(record, view, member) : targetStatusOf(record, state);
  const objects = measureObjects(state, wantedBy(variant, view), reached.state === "Current");
  const described = await describeTarget(record, lookups, {
    resourceId: placementId,
    name: targetName,
    vault: variant?.secret?.vault,
    state,
    status: view && reached.state === "Current" ? statusAgainstVault(view, objects) : reached,
    objects,
  });
  return [{ ...described, stage: member?.stage, revision: member?.pin?.revision }];
}

/** Describes the members that no revision has reached yet. They have no target record, and are listed as `Held`. */
export async function describeUnreached({ id, spec }: ResourceRecord, lookups: Lookups): Promise<InventoryTarget[]> {
  const view = (spec as Placement["spec"]).properties.secret && (await viewOf(id, lookups));
  if (!view || view.placement.deleting) return [];
  const nowMs = lookups.context.runtime.nowMs();
  const waiting = [...view.members.values()].filter(({ pin, state }) => !pin && state !== "Skipped");
  const described = waiting.map(async (member): Promise<InventoryTarget[]> => {
    const [variant, cluster] = await Promise.all([variantOf(view, member, lookups), lookups.cluster(member.clusterId)]);
    return (variant?.namespaces ?? []).map((namespace) => ({
      kind: "target",
      resourceId: id,
      ...cluster,
      namespace,
      name: variant?.targetName ?? "",
      vault: variant?.secret?.vault,
      stage: member.stage,
      ...withObjects(heldStatus(view, member), measureObjects(undefined, wantedBy(variant, view), false), nowMs),
    }));
  });
  return (await Promise.all(described)).flat();
}

function placedStatus(record: ResourceRecord, view: PlacementView, member: MemberStatus): TargetStatus {
  const target = record as unknown as Target<SyncState>;
  const { state } = target;
  const behindSince = new Date(member.pin?.atMs ?? view.rollout.startedAtMs).toISOString();
  const delivery = targetStatusOf({ ...record, systemData: { lastModifiedAt: behindSince } }, state);
  // The targets of a revision that a restore has barred get no passes, so only the member knows.
  if (member.error?.code === "StoreBehindCluster")
    return { state: "Failed", reason: reasonOf(member.error), behindSince };
  if (delivery.state !== "Current") return delivery;
  const verdict = state?.verdict?.round === member.round ? verdictOf(target) : undefined;
  if (verdict && "error" in verdict) {
    const isMendable = verdict.kind !== "failed" && !verdict.needsPerson;
    return { state: isMendable ? "Pending" : "Failed", reason: reasonOf(verdict.error), behindSince };
  }
  if (verdict?.kind !== "healthy" && !member.recheck) {
    const message = verdict?.kind === "progressing" ? `Waiting for ${verdict.waitingFor}.` : "It is being delivered.";
    return { state: "Pending", reason: { code: "Delivering", message }, behindSince };
  }
  return member.pin?.revision === view.rollout.revision ? delivery : heldStatus(view, member);
}

/** For a target that has the present revision, which need not have the vault's newest versions. */
function statusAgainstVault({ placement, rollout }: PlacementView, objects: readonly MeasuredObject[]): TargetStatus {
  const { name, problem, struggle } = placement;
  const behindSince = new Date(struggle?.sinceMs ?? rollout.startedAtMs).toISOString();
  // What is newest cannot be told without the vault.
  if (problem && faultOf(problem) === "service" && objects.some(({ newestVersion }) => newestVersion)) {
    return { state: struggle ? "Stale" : "Failed", reason: reasonOf(problem), behindSince };
  }
  const behind = objects.find(isBehindVault);
  if (!behind) return { state: "Current" };
  const newer = `The vault has a newer version of '${behind.name}', ${behind.newestVersion}`;
  if (!rollout.undoes) {
    const message = `${newer}, which has no revision. ${problem?.message ?? `To roll it out: fleetsync rollout retry ${name}.`}`;
    return { state: "Held", reason: { code: "BehindVault", message }, behindSince };
  }
  const remedy = `If that version is bad, add a good one. Otherwise: fleetsync rollout retry ${name}.`;
  const message = `${newer}, and revision ${rollout.undoes.revision} was rolled back. ${remedy}`;
  return { state: "Held", reason: { code: "RolledBack", message }, behindSince };
}

function heldStatus(view: PlacementView, member: MemberStatus): TargetStatus {
  const { revision, startedAtMs } = view.rollout;
  const message = `Revision ${revision} has not reached this member of the stage '${member.stage}'. ${whyHeld(view, member)}`;
  return { state: "Held", reason: { code: "HeldByStage", message }, behindSince: new Date(startedAtMs).toISOString() };
}

function whyHeld({ placement: { name }, rollout, status }: PlacementView, member: MemberStatus): string {
  const { awaitingApproval: gate, state } = status;
  if (gate) return `The stage '${gate}' awaits approval: fleetsync rollout approve ${name}.`;
  if (rollout.haltedWithoutEvidence !== undefined) {
    return `The stage '${rollout.haltedWithoutEvidence}' has no evidence that it works. To see why: fleetsync rollout watch ${name}.`;
  }
  if (state === "Stopped" || state === "Failed") {
    return `The rollout has ${state.toLowerCase()}. To go on: fleetsync rollout start ${name}.`;
  }
  // Once a rollout has ended, only one that was skipped, or has joined a skipped stage, can be behind it.
  if (stateIn(rollout, member) === "Skipped" || state === "Completed" || state === "RolledBack") {
    return `It was skipped, and waits for the next revision. To make one now: fleetsync rollout retry ${name}.`;
  }
  return "It follows when the stages before it have passed.";
}

function viewOf(placementId: string, lookups: Lookups): Promise<PlacementView | undefined> {
  return lookups.once(`view ${placementId}`, async () => {
    const placement = await lookups.get<Placement>(placementId);
    if (!placement?.state) return undefined;
    const { rollout } = placement.state;
    const [revision, members] = await Promise.all([
      readRevision(placement, rollout.revision, lookups),
      lookups.context.store.parts<MemberStatus>(placement, MEMBER),
    ]);
    const status = revision && statusOf(placement.state, revision, members);
    return status && { placement, rollout, status, members: new Map(members.map((member) => [member.name, member])) };
  });
}

/** Gives nothing for a revision that has just been pruned, since one placement must not fail the whole list. */
function readRevision(placement: Placement, revision: number, lookups: Lookups): Promise<Revision | undefined> {
  const read = (): Promise<Revision | undefined> =>
    lookups.context.store.part(placement, REVISION, revisionName(revision));
  return lookups.once(`revision ${placement.uid} ${revision}`, read);
}

/** The spec that the member has, or is to get, with its overrides. */
async function variantOf(
  { placement, rollout }: PlacementView,
  member: MemberStatus,
  lookups: Lookups,
): Promise<Variant | undefined> {
  const revision = await readRevision(placement, member.pin?.revision ?? rollout.revision, lookups);
  return revision && resolveFor(revision.properties, member).variant;
}

function wantedBy(variant: Variant | undefined, view: PlacementView | undefined): Wanted {
  const secret = variant?.secret;
  if (!secret) return { objects: [], newestOf: () => undefined };
  const { newest, seen = [] } = view?.placement.state ?? {};
  return {
    objects: [
      ...keySources(secret).map(([, { object, version }]) => ({ name: object, version })),
      ...templateNames(secret.templates).map((name) => ({ name })),
    ],
    newestOf: (name) => versionIn(newest ?? seen, { vault: secret.vault, name }),
  };
}
