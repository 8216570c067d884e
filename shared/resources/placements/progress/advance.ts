import type { ErrorBody } from "../../../common/errors.ts";
import type { DomainEvent } from "../../../engine/index.ts";
import { confirmStage, startRun } from "../../../rollout/control.ts";
import { recordOf, type Blocker } from "../../../rollout/model.ts";
import { plan, type RunPlan } from "../../../rollout/planner.ts";
import type { PlacementState, Revision, Rollout, MemberStatus } from "../records/model.ts";
import { nextRound, pinned, plannerOptions, runOf, stateIn } from "./pins.ts";
import { beginRollback, rolloutEvent, withOutcome, withRollout } from "./transitions.ts";

export interface Step {
  state: PlacementState;
  seats: MemberStatus[];
  events: DomainEvent[];
  /** When to take the next step, if nothing else will bring it about. */
  againAtMs?: number;
}

/** Takes a rollout as far as its seats allow. It has no effects: the caller stores what it gives. */
export function advance(
  state: PlacementState,
  revision: Revision,
  seats: readonly MemberStatus[],
  nowMs: number,
): Step {
  const resumed = { ...state, rollout: resumeIfMended(state.rollout, revision, seats, nowMs) };
  const step: Step = { state: resumed, seats: [...seats], events: [] };
  const failure = firstFailure(resumed.rollout, seats);
  if (failure && isOpen(state.rollout) && !state.rollout.error) {
    const to = rollbackTarget(state, revision);
    step.events.push(rolloutEvent("Failed", { revision: revision.revision, error: failure, rollingBackTo: to }));
    // At once, without waiting for the members that are still being judged.
    if (to !== undefined) return { ...step, state: beginRollback(state, to, failure, nowMs), againAtMs: nowMs };
    step.state = withRollout(step.state, { error: failure });
  }
  for (let again = true; again;) again = followPlan(step, revision, nowMs);
  return step;
}

/** Applies one plan to the step. Says whether to plan again. */
function followPlan(step: Step, revision: Revision, nowMs: number): boolean {
  const { rollout } = step.state;
  const planned = plan(runOf(rollout, revision, step.seats), nowMs, plannerOptions(rollout, revision));
  const starting = new Set(planned.start);
  step.seats = step.seats.map((seat) =>
    starting.has(seat.name)
      ? {
          ...pinned(seat, rollout.revision, rollout, nowMs),
          rollout: rollout.serial,
          state: "Running",
          late: undefined,
        }
      : seat,
  );
  // With nobody to deliver to, the planner has skipped everything. But a member that joins should get this revision.
  const isEmpty =
    planned.control.state === "Skipped" && !step.seats.some((seat) => seat.pin && stateIn(rollout, seat) === "Skipped");
  step.state = withRollout(step.state, {
    control: isEmpty ? { ...planned.control, state: "Completed" } : planned.control,
  });
  notePassedStages(step, planned);
  if (isOpen(rollout) && step.state.rollout.control.state === "Completed") complete(step);
  return planned.blocker ? handleBlocker(step, planned.blocker, nowMs) : false;
}

function notePassedStages(step: Step, { passed, control }: RunPlan): void {
  const { kind, revision } = step.state.rollout;
  for (const stage of kind === "staged" ? passed : []) {
    if (recordOf(control, stage).skipped) continue;
    const others = step.state.stageRevisions.filter((each) => each.stage !== stage);
    step.state = { ...step.state, stageRevisions: [...others, { stage, revision }] };
    step.events.push(rolloutEvent("StageCompleted", { revision, stage }));
  }
}

function complete(step: Step): void {
  const { state } = step;
  const { revision, undoes } = state.rollout;
  // Only a stage that was skipped stays behind. That includes no stage that had no members at the time.
  const stageRevisions = state.stageRevisions.filter(
    ({ stage }) => undoes ?? recordOf(state.rollout.control, stage).skipped,
  );
  step.state = { ...state, completed: revision, stageRevisions, fates: withOutcome(state, "Completed") };
  const deferred = step.seats.filter((seat) => stateIn(state.rollout, seat) === "Deferred").map(({ name }) => name);
  step.events.push(
    undoes
      ? rolloutEvent("RolledBack", { revision: undoes.revision, rolledBackTo: revision, error: undoes.error, deferred })
      : rolloutEvent("Completed", { revision, deferred }),
  );
}

function handleBlocker(step: Step, hold: Blocker, nowMs: number): boolean {
  const { rollout } = step.state;
  const { stage } = hold;
  if (hold.kind !== "recheck" && rollout.rechecking) step.state = withRollout(step.state, { rechecking: undefined });
  if (hold.kind === "wait") step.againAtMs = hold.untilMs;
  if (hold.kind === "approval" && rollout.announcedGate !== stage) {
    step.state = withRollout(step.state, { announcedGate: stage });
    step.events.push(rolloutEvent("AwaitingApproval", { revision: rollout.revision, stage }));
  }
  if (hold.kind !== "recheck") return false;
  const asked = new Set(hold.members);
  // A seat that was asked says so itself, as the seats of a large stage are not stored all at once.
  const since = rollout.rechecking?.stage === stage ? rollout.rechecking.sinceMs : nowMs;
  step.seats = step.seats.map((seat) =>
    asked.has(seat.name) && seat.round < since ? nextRound(seat, nowMs, true) : seat,
  );
  const isAnswered = !step.seats.some((seat) => asked.has(seat.name) && seat.recheck);
  const change = isAnswered
    ? { control: confirmStage(rollout.control, stage), rechecking: undefined }
    : { rechecking: { stage, sinceMs: since } };
  step.state = withRollout(step.state, change);
  return isAnswered;
}

/** A halted rollout whose members have all mended ends by itself, provided that no further member would be touched. */
function resumeIfMended(rollout: Rollout, revision: Revision, seats: readonly MemberStatus[], nowMs: number): Rollout {
  if (rollout.control.state !== "Failed") return rollout;
  const run = runOf(rollout, revision, seats);
  const isSettled = [...run.progress.values()].every(({ state }) => state !== "Failed" && state !== "NotStarted");
  return isSettled ? { ...rollout, control: startRun(run, nowMs).control, error: undefined } : rollout;
}

function firstFailure(rollout: Rollout, seats: readonly MemberStatus[]): ErrorBody | undefined {
  const seat = seats.find((each) => stateIn(rollout, each) === "Failed" && !each.late);
  return seat?.error && { code: seat.error.code, message: `The member '${seat.name}' failed. ${seat.error.message}` };
}

function rollbackTarget({ rollout, completed }: PlacementState, { properties }: Revision): number | undefined {
  return rollout.kind === "staged" && properties.onFailure === "Rollback" ? completed : undefined;
}

function isOpen({ control }: Rollout): boolean {
  return control.state === "Running" || control.state === "Stopping";
}
