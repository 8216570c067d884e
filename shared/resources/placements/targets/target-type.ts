import { registrationId } from "../../../clusters/hosts.ts";
import { asFleetsyncError, type FleetsyncError } from "../../../common/errors.ts";
import { sameJson } from "../../../common/json.ts";
import type { Controller, DriftReport, Outcome, OwnedType } from "../../../engine/index.ts";
import { defineOwnedType, type ResourceContext, type ResourcePass } from "../../../framework/define.ts";
import type { Ports } from "../../../providers/ports.ts";
import { pollIntervalMs, type Polling } from "../../../runtime/backoff.ts";
import { startOf } from "../../../runtime/runtime.ts";
import { targetTypeOf } from "../payloads/index.ts";
import type { DesiredDelivery, Payload, Target, TargetSpec } from "../payloads/payload.ts";
import {
  MEMBER,
  pinTopic,
  progressTopic,
  type HealthVerdict,
  type MemberStatus,
  type Placement,
} from "../records/model.ts";
import { readRevision, unsealRevision } from "../records/revisions.ts";
import type { Variant } from "../spec/schema.ts";
import { selects, variantFor } from "../spec/variants.ts";

/** A blip is not worth deferring a member for. */
const UNREACHABLE_AFTER_MS = 3000;
const HEALTH_POLLING: Polling = { share: 0.1, shortestMs: 250, longestMs: 10_000 };

type State = NonNullable<Target["state"]>;
type Pass = ResourcePass<State>;

interface Assignment {
  desired: DesiredDelivery;
  memberStatus: MemberStatus;
  healthTimeoutMs: number;
}

/** The hidden resources through which a placement delivers: each follows its member's pin, and reports on it. */
export function targetType(payload: Payload): OwnedType {
  const controller: Controller<TargetSpec, State, Ports> = {
    reconcile: (target, pass) => reconcileTarget(payload, target, pass),
    async remove(target, pass) {
      const outcome = await payload.remove(target, pass).catch(failure);
      const mustTellPlacement =
        target.goneAtMs === undefined &&
        (outcome.kind === "done" ||
          target.deleting?.force ||
          (outcome.kind === "failed" && (!target.problem || pass.givesUp(outcome.error))));
      return { ...outcome, signals: mustTellPlacement ? [progressTopic(target.spec.placementId)] : [] };
    },
    detectDrift: (targets, context) => detectDrift(payload, targets, context),
  };
  return defineOwnedType(targetTypeOf(payload), controller);
}

function failure(error: unknown): { kind: "failed"; error: FleetsyncError } {
  return { kind: "failed", error: asFleetsyncError(error) };
}

/** Gives nothing when the member's pin no longer has this target in it, and the placement will delete it. */
async function assignmentOf(
  payload: Payload,
  target: Target,
  context: ResourceContext,
): Promise<Assignment | undefined> {
  const { id, uid, spec: site } = target;
  // No write goes ahead once the pin that it serves has moved, or has been barred by a push.
  const placement = await context.store.get<Placement>(site.placementId, (stored) => stored?.state?.barredBelow);
  if (placement?.uid !== site.placementUid) return undefined;
  const memberStatus = await context.store.part<MemberStatus>(
    placement,
    MEMBER,
    site.member,
    (stored) => stored?.pin?.atMs,
  );
  if (!memberStatus?.pin || memberStatus.clusterId.toLowerCase() !== site.clusterId.toLowerCase()) return undefined;
  // Between a push and the pins that reconcileTarget it, a repair must not put a barred value back.
  if (memberStatus.pin.revision < (placement.state?.barredBelow ?? 0)) return undefined;
  const revision = await readRevision(placement, memberStatus.pin.revision, context);
  const { properties, generated } = await unsealRevision(placement, revision, context);
  if (!selects(properties.selector, memberStatus.labels)) return undefined;
  const variant = variantFor(properties, memberStatus.labels);
  if (!objectKeysOf(payload, variant).has(`${site.namespace}/${site.targetName}`)) return undefined;
  const { pin } = memberStatus;
  const order = { history: placement.uid, position: pin.atMs, admits: (found: number) => found <= pin.atMs };
  const desired = { owner: { id, uid }, site, pin, revision, variant, generated, order };
  return { desired, memberStatus, healthTimeoutMs: properties.healthTimeoutSeconds * 1000 };
}

const objectKeys = new WeakMap<Variant, Set<string>>();

function objectKeysOf(payload: Payload, variant: Variant): Set<string> {
  const known =
    objectKeys.get(variant) ?? new Set(payload.sites(variant).map((site) => `${site.namespace}/${site.targetName}`));
  objectKeys.set(variant, known);
  return known;
}

async function reconcileTarget(payload: Payload, target: Target, pass: Pass): Promise<Outcome<State>> {
  const { placementId, placementUid, member, clusterId } = target.spec;
  await pass.watch([pinTopic(placementUid, member), registrationId(clusterId)]);
  const assignment = await assignmentOf(payload, target, pass);
  if (!assignment) return { kind: "done" };
  const { desired, memberStatus } = assignment;

  const before = target.state?.verdict?.round === memberStatus.round ? target.state.verdict : undefined;
  // Failures in an earlier round must not make the first fault of this one final.
  if (!before && target.problem) await pass.save({ restartsTimeout: true });
  const { outcome, health } = await deliverAndCheckHealth(payload, target, desired, before, pass);

  const nowMs = pass.runtime.nowMs();
  const failingSinceMs = outcome.kind === "failed" ? startOf(before?.failingSinceMs, nowMs) : undefined;
  const wasDelivered = before?.deliveredAtMs !== undefined || outcome.kind !== "failed";
  const deliveredAtMs = wasDelivered ? startOf(before?.deliveredAtMs, nowMs) : undefined;
  const waitedMs = nowMs - (deliveredAtMs ?? nowMs);
  const judged =
    outcome.kind === "failed"
      ? verdictOnFailure(outcome.error, nowMs - (failingSinceMs ?? nowMs), pass)
      : withDeadline(health, assignment, waitedMs);
  const verdict = { ...judged, round: memberStatus.round, deliveredAtMs, failingSinceMs };
  const report = {
    state: { ...(outcome.state ?? target.state), verdict },
    signals: sameJson(verdict, before) ? [] : [progressTopic(placementId)],
  };
  if (outcome.kind !== "done" || verdict.kind !== "progressing") return { ...outcome, ...report };
  const pollMs = pollIntervalMs(HEALTH_POLLING, waitedMs);
  return { ...outcome, ...report, againAfterMs: Math.min(pollMs, assignment.healthTimeoutMs - waitedMs) };
}

/** `health` counts only when the outcome is not a failure. */
async function deliverAndCheckHealth(
  payload: Payload,
  target: Target,
  desired: DesiredDelivery,
  before: HealthVerdict | undefined,
  pass: Pass,
): Promise<{ outcome: Outcome<State>; health: HealthVerdict }> {
  const outcome: Outcome<State> = await payload.reconcile(target, desired, pass).catch(failure);
  const pending: HealthVerdict = {
    kind: "progressing",
    waitingFor: outcome.kind === "again" ? outcome.waitingFor : "the delivery",
  };
  if (outcome.kind !== "done") return { outcome, health: pending };
  // Once healthy, a target is not watched: what goes wrong days later is not this revision's doing.
  if (before?.kind === "healthy") return { outcome, health: before };
  try {
    return { outcome, health: await payload.checkHealth(outcome.state ?? target.state, desired, pass) };
  } catch (error) {
    return { outcome: { ...outcome, ...failure(error) }, health: pending };
  }
}

function verdictOnFailure(error: FleetsyncError, forMs: number, pass: Pass): HealthVerdict {
  const final = pass.givesUp(error);
  if (error.code === "ClusterUnreachable" && (final || forMs >= UNREACHABLE_AFTER_MS))
    return { kind: "unreachable", error: error.toBody(), final };
  return final
    ? { kind: "failed", error: error.toBody() }
    : { kind: "progressing", waitingFor: `another try after: ${error.message}` };
}

function withDeadline(verdict: HealthVerdict, assignment: Assignment, forMs: number): HealthVerdict {
  if (verdict.kind !== "progressing") return verdict;
  const { memberStatus, healthTimeoutMs } = assignment;
  if (memberStatus.recheck) {
    return {
      kind: "failed",
      error: {
        code: "WorkloadUnhealthy",
        message: `At the end of the stage's wait it was again waiting for ${verdict.waitingFor}.`,
      },
    };
  }
  if (forMs < healthTimeoutMs) return verdict;
  return {
    kind: "failed",
    error: {
      code: "HealthTimedOut",
      message: `After ${healthTimeoutMs / 1000} s it was still waiting for ${verdict.waitingFor}.`,
    },
  };
}

async function detectDrift(
  payload: Payload,
  targets: readonly Target[],
  context: ResourceContext,
): Promise<DriftReport<Target>> {
  const assignments = new Map(
    await Promise.all(
      targets.map(
        async (target) => [target, target.deleting ? undefined : await assignmentOf(payload, target, context)] as const,
      ),
    ),
  );
  const isUnsettled = (target: Target): boolean => {
    const verdict = target.state?.verdict;
    return verdict?.kind !== "healthy" || verdict.round !== assignments.get(target)?.memberStatus.round;
  };
  const assigned = targets.filter((target) => assignments.get(target));
  const inspected = [
    ...assigned.filter((target) => !isUnsettled(target)),
    ...targets.filter(({ deleting }) => deleting),
  ];
  const { stale, verified } = await payload.detectDrift(
    inspected,
    (target) => assignments.get(target)?.desired,
    context,
  );
  return { stale: [...stale, ...assigned.filter(isUnsettled)], verified };
}
