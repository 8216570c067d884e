import { sameJson } from "../../../common/json.ts";
import { sameText } from "../../../common/resource-id.ts";
import { membersOf, recordOf, type PlannerOptions, type Run, type Stage } from "../../../rollout/model.ts";
import { DEFAULT_STAGE, assignStages } from "../../../rollout/stages.ts";
import type { SelectedMember } from "../selection/members.ts";
import type { PlacementState, Revision, Rollout, MemberStatus, HealthVerdict } from "../records/model.ts";
import { stageRevision } from "./transitions.ts";

/** The stages as the user knows them. A push or a rollback still shows these, although it ignores them. */
export function stagesOf({ strategy }: Revision, members: readonly { name: string; group?: string }[]): Stage[] {
  return assignStages(strategy, members, { implicitLast: true });
}

export function plannerOptions({ kind }: Rollout, { properties }: Revision): PlannerOptions {
  return {
    sideBySide: true,
    recheckAfterWait: true,
    approvalBefore: kind === "staged" ? properties.approvalBefore : [],
  };
}

/** A seat's state in the present rollout. */
export function stateIn(rollout: Rollout, seat: MemberStatus): MemberStatus["state"] {
  return seat.rollout === rollout.serial ? seat.state : "NotStarted";
}

/** The rollout as the planner sees it. Late members, and those that a rollback need not touch, are not part of it. */
export function runOf(rollout: Rollout, revision: Revision, seats: readonly MemberStatus[]): Run {
  const members = seats.filter((seat) => (seat.rollout === rollout.serial ? !seat.late : isFor(rollout, seat)));
  return {
    stages: rollout.kind === "staged" ? stagesOf(revision, members) : assignStages(undefined, members),
    progress: new Map(members.map((seat) => [seat.name, { state: stateIn(rollout, seat) }])),
    control: rollout.control,
  };
}

/** A rollback leaves alone a member that was skipped, and so holds something older still. */
function isFor({ undoes, revision }: Rollout, { pin }: MemberStatus): boolean {
  return !undoes || (!!pin && (pin.revision > revision || pin.revision === undoes.revision));
}

/** Asks the seat's targets for a new verdict. The time keeps rounds apart even if the seat is deleted and made again. */
export function nextRound(seat: MemberStatus, nowMs: number, recheck?: true): MemberStatus {
  return {
    ...seat,
    round: Math.max(seat.round + 1, nowMs),
    recheck,
    error: undefined,
    waitingFor: undefined,
    message: undefined,
  };
}

export function pinned(
  seat: MemberStatus,
  revision: number,
  { serial, startedAtMs }: Rollout,
  nowMs: number,
): MemberStatus {
  const next = nextRound(seat, nowMs);
  return { ...next, pin: { revision, atMs: next.round, readAfterMs: startedAtMs, rollout: serial } };
}

/** Gives each chosen member its seat. */
export function assignPins(
  state: PlacementState,
  revision: Revision,
  chosen: readonly SelectedMember[],
  stored: ReadonlyMap<string, MemberStatus>,
  nowMs: number,
): MemberStatus[] {
  const { rollout } = state;
  const stageByMember = new Map(
    stagesOf(revision, chosen).flatMap((stage) => membersOf(stage).map((name) => [name, stage.name])),
  );
  return chosen.map(({ name, clusterId, group, labels, suits }): MemberStatus => {
    const stage = stageByMember.get(name) ?? DEFAULT_STAGE;
    const found = stored.get(name);
    const before = found && sameText(found.clusterId, clusterId) ? found : undefined;
    const seat: MemberStatus = {
      ...(before ?? { round: 0, rollout: 0, state: "NotStarted" }),
      name,
      clusterId,
      stage,
      group,
      labels,
    };
    if (!suits)
      return { ...seat, rollout: rollout.serial, state: "Skipped", message: "Its platform cannot run this placement." };
    // Other labels may select other overrides, which its targets must deliver.
    const relabelled = seat.pin && !sameJson(before?.labels, labels) && pinned(seat, seat.pin.revision, rollout, nowMs);
    return inLineWithStage(relabelled || seat, state, { isNewThere: before?.stage !== stage, nowMs });
  });
}

/** Pins a member that the planner will not start, and that should not keep what it has, to its stage's revision. */
function inLineWithStage(
  seat: MemberStatus,
  state: PlacementState,
  { isNewThere, nowMs }: { isNewThere: boolean; nowMs: number },
): MemberStatus {
  const { rollout, resetAt, barredBelow, completed = 0 } = state;
  const { pin } = seat;
  const isStaged = rollout.kind === "staged";
  const { startedAtMs, passedAtMs } = recordOf(rollout.control, isStaged ? seat.stage : DEFAULT_STAGE);
  const isReached = startedAtMs !== undefined || !isStaged;
  const isPast = passedAtMs !== undefined || (isStaged ? rollout.control.state === "Completed" : !isRunning(rollout));
  const hasBegun = stateIn(rollout, seat) !== "NotStarted";
  if (hasBegun && (!isNewThere || isReached || isPast)) return seat;
  if (isReached && !isPast && isRunning(rollout) && isFor(rollout, seat)) return seat;

  // A push or a rollback was overtaken before it came to this member.
  const isUndone = !!pin && pin.rollout < resetAt && pin.revision > completed;
  const isVoid = !pin || isUndone || (pin.rollout < resetAt && pin.revision < barredBelow);
  const ofStage = stageRevision(state, seat.stage);
  // It gets what the rollback would have given it, even if its stage is further behind.
  const last = isUndone && !isNewThere ? Math.max(ofStage ?? 0, completed) : ofStage;
  if (!isNewThere && !isVoid && !(isPast && isFor(rollout, seat))) return seat;
  const waiting: MemberStatus = hasBegun ? { ...seat, state: "NotStarted", late: undefined } : seat;
  if (last === undefined || last === pin?.revision) return waiting;
  const late =
    isPast && last === rollout.revision && ({ rollout: rollout.serial, state: "Running", late: true } as const);
  return { ...pinned(waiting, last, rollout, nowMs), ...late };
}

function isRunning({ control }: Rollout): boolean {
  return control.state === "Running";
}

/** Takes what a member's targets say of its present round into its seat. */
export function withVerdict(
  seat: MemberStatus,
  verdict: HealthVerdict,
  rollout: Rollout,
  { properties }: Revision,
): MemberStatus {
  const shown: MemberStatus = {
    ...seat,
    waitingFor: verdict.kind === "progressing" ? verdict.waitingFor : undefined,
    message: verdict.kind === "healthy" ? verdict.message : undefined,
    error: "error" in verdict ? verdict.error : undefined,
  };
  const state = stateIn(rollout, seat);
  // Trouble that comes after a member was done, or before its turn, is shown and decides nothing.
  const isJudged =
    state === "Running" || state === "Deferred" || state === "Failed" || (state === "Completed" && seat.recheck);
  if (!isJudged) return shown;
  // A deferred member that answers again holds its stage up like any other.
  if (verdict.kind === "progressing")
    return state === "Failed" ? seat : { ...shown, state: state === "Deferred" ? "Running" : state };
  if (verdict.kind === "unreachable" && properties.onUnreachable === "Fail" && !verdict.final) return shown;
  const defers = verdict.kind === "unreachable" && properties.onUnreachable === "Defer" && state !== "Failed";
  return {
    ...shown,
    state: verdict.kind === "healthy" ? "Completed" : defers ? "Deferred" : "Failed",
    recheck: undefined,
  };
}
