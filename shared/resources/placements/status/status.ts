import type { JsonObject } from "../../../common/json.ts";
import type { Warning } from "../../../common/warnings.ts";
import { repositoryPublicKey } from "../../../delivery/flux/credentials.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import { membersOf } from "../../../rollout/model.ts";
import { rollUp } from "../../../rollout/states.ts";
import { plannerOptions, runOf, stagesOf, stateIn } from "../progress/members.ts";
import { barredByRestoreError, isBarredByRestore } from "../progress/order.ts";
import { warningsOf } from "./warnings.ts";
import {
  MEMBER,
  REVISION,
  type MemberStatus,
  type Placement,
  type PlacementState,
  type Revision,
  type Rollout,
} from "../records/model.ts";
import { readRevision, unsealRevision } from "../records/revisions.ts";

export interface StageStatus {
  name: string;
  state: string;
  groups: string[];
  waitUntil?: string;
}

export interface PlacementStatus extends JsonObject {
  state: string;
  revision?: number;
  rolledBackTo?: number;
  awaitingApproval?: string;
  message?: string;
  warnings: Warning[];
  stages: StageStatus[];
  members: JsonObject[];
}

export async function presentStatus(placement: Placement, context: ResourceContext): Promise<PlacementStatus> {
  const { state, problem } = placement;
  if (!state) return { state: "NotStarted", error: problem, warnings: [], approvals: [], stages: [], members: [] };
  const [revision, members] = await Promise.all([
    readRevision(placement, state.rollout.revision, context),
    context.store.parts<MemberStatus>(placement, MEMBER),
  ]);
  const status = statusOf(state, revision, members);
  const publicKey = revision.properties.flux?.gitRepository && (await publicKeyOf(placement, revision, context));
  return { ...status, error: problem ?? status.error, repositoryPublicKey: publicKey };
}

async function publicKeyOf(
  placement: Placement,
  revision: Revision,
  context: ResourceContext,
): Promise<string | undefined> {
  // A lost sealing key must not make the placement unreadable.
  const { properties, generated = {} } =
    (await unsealRevision(placement, revision, context).catch(() => undefined)) ?? {};
  return properties?.flux && repositoryPublicKey({ properties: properties.flux, generated });
}

/** During and after a rollback it is the revision that was undone. */
export function shownRevision({ undoes, revision }: Rollout): number {
  return undoes?.revision ?? revision;
}

export function statusOf(state: PlacementState, revision: Revision, members: readonly MemberStatus[]): PlacementStatus {
  const { rollout } = state;
  const barred = isBarredByRestore(state, rollout.revision) ? barredByRestoreError(rollout.revision) : undefined;
  const { undoes, control, approvals } = rollout;
  const rolledUp = rollUp(runOf(rollout, revision, members), plannerOptions(rollout, revision, members));
  const stages =
    rollout.kind === "staged" ? rolledUp.stages.map(plannedStage) : stagesAtOnce(rollout, revision, members);
  return {
    revision: shownRevision(rollout),
    rolledBackTo: undoes && rollout.revision,
    state: shownState(rollout, rolledUp.state),
    message: messageOf(rollout, revision, members),
    error: barred ?? rollout.error ?? undoes?.error,
    warnings: warningsOf(state, members),
    startTime: timeOf(rollout.startedAtMs),
    completedTime: timeOf(control.endedAtMs),
    awaitingApproval: stages.find(({ state }) => state === "AwaitingApproval")?.name,
    approvals,
    stages,
    members: members.map((member) => {
      const { name, clusterId, stage, group, pin, holds, waitingFor, message, error, needsPerson } = member;
      const pinned = { revision: pin?.revision, since: timeOf(pin?.atMs) };
      return {
        name,
        clusterResourceId: clusterId,
        stage,
        group,
        ...pinned,
        holds,
        state: shownState(rollout, stateIn(rollout, member)),
        waitingFor,
        message,
        error,
        needsPerson,
      };
    }),
  };
}

function shownState({ kind }: Rollout, state: string): string {
  return kind === "rollback" && state === "Completed" ? "RolledBack" : state;
}

function plannedStage({ name, state, groups, record, wait }: ReturnType<typeof rollUp>["stages"][number]): StageStatus {
  const waitUntilMs =
    wait.state === "Running" && record.waitingSinceMs ? record.waitingSinceMs + wait.seconds * 1000 : undefined;
  return { name, state, groups: groups.map((group) => group.name), waitUntil: timeOf(waitUntilMs) };
}

/** A push or a rollback has no stages of its own, so each is shown by how its members are doing. */
function stagesAtOnce(rollout: Rollout, revision: Revision, members: readonly MemberStatus[]): StageStatus[] {
  const states = new Map(members.map((member) => [member.name, stateIn(rollout, member)]));
  return stagesOf(revision, members).map((stage) => {
    const inStage = new Set(membersOf(stage).map((name) => states.get(name)));
    const worst = (["Failed", "Running", "Completed", "Deferred"] as const).find((state) => inStage.has(state));
    const state = worst === "Deferred" ? "Running" : shownState(rollout, worst ?? "NotStarted");
    return { name: stage.name, state, groups: stage.groups.map(({ name }) => name) };
  });
}

function messageOf(
  rollout: Rollout,
  { properties: { onFailure } }: Revision,
  members: readonly MemberStatus[],
): string | undefined {
  const { undoes, revision, control } = rollout;
  if (members.length === 0 && control.stages.length > 0) return "The selector matches no member of the fleet.";
  const deferred = members.filter((member) => stateIn(rollout, member) === "Deferred");
  const trouble = deferred.every(({ error }) => error?.code === "ClusterUnreachable")
    ? "cannot be reached, and will catch up"
    : "are deferred, and will catch up once their trouble is mended";
  const hasNoWayBack = rollout.kind === "staged" && rollout.error && rollout.haltedWithoutEvidence === undefined;
  const notes = [
    undoes &&
      `${control.state === "Completed" ? "Rolled" : "Rolling"} back from revision ${undoes.revision} to ${revision}.`,
    undoes && control.state === "Failed" && "The rollback has failed; its members stay pinned back, and keep trying.",
    rollout.kind === "push" &&
      rollout.hasFailed &&
      rollout.error &&
      "A push is never rolled back. Put a good version in the vault or mend the spec, and push again.",
    rollout.haltedWithoutEvidence !== undefined &&
      "Nothing has been rolled back: the revision is not at fault, and has only not been shown to work.",
    hasNoWayBack &&
      onFailure === "Rollback" &&
      "It has halted, since there is no earlier revision that may be gone back to.",
    deferred.length > 0 && `${deferred.length} of ${members.length} members ${trouble}.`,
  ];
  return notes.filter(Boolean).join(" ") || undefined;
}

function timeOf(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : new Date(ms).toISOString();
}

/** Newest first. */
export async function listRevisions(placement: Placement, context: ResourceContext): Promise<JsonObject[]> {
  const { state } = placement;
  if (!state) return [];
  const { rollout, fates, barredBelow } = state;
  return (await context.store.parts<Revision>(placement, REVISION))
    .reverse()
    .map(({ revision, createdAt, cause, objects, properties }) => {
      const outcome = fates.find((each) => each.revision === revision);
      const isUnderWay = rollout.revision === revision && rollout.kind !== "rollback";
      const { state: shown, approvals } = isUnderWay
        ? { ...rollout, state: rollout.control.state }
        : { approvals: [], ...outcome };
      return {
        revision,
        createdAt,
        cause,
        state: shown,
        barred: revision < barredBelow,
        approvals,
        objects,
        properties,
      };
    });
}
