import { startOf } from "../runtime/runtime.ts";
import {
  namesInState,
  progressIn,
  progressOfGroup,
  recordOf,
  withRecord,
  type Blocker,
  type MemberProgress,
  type PlannerOptions,
  type Run,
  type RunControl,
  type RunState,
  type Stage,
} from "./model.ts";

export interface RunPlan {
  /** To be stored, together with the members of `start` as `Running`. */
  control: RunControl;
  state: RunState;
  /** Members to start now. */
  start: string[];
  /** Members that were already running. */
  running: string[];
  blocker?: Blocker;
  /** Stages that passed in this call. */
  passed: string[];
  /** Members that joined a stage after it had passed. They may be started at once, and block nothing. */
  late: string[];
  /** Deferred members of stages that have begun. They may be tried again at any time. */
  deferred: string[];
}

type Step = Pick<RunPlan, "control"> & Partial<Pick<RunPlan, "start" | "blocker">>;

/**
 * Decides what a run does next: one stage after another, each followed by its wait, with a stage's groups in parallel.
 * It has no effects, and planning again with the control that it gave changes nothing.
 */
export function plan(run: Run, nowMs: number, options: PlannerOptions = {}): RunPlan {
  const { control, start = [], blocker } = decide(run, nowMs, options);
  const hasPassed = (within: RunControl, { name }: Stage): boolean => recordOf(within, name).passedAtMs !== undefined;
  const passed = run.stages.filter((stage) => hasPassed(control, stage));
  const begun = run.stages.filter(({ name }) => recordOf(control, name).startedAtMs !== undefined);
  return {
    control,
    state: blocker?.kind === "approval" ? "AwaitingApproval" : control.state,
    start,
    running: namesInState(progressIn(run, run.stages), "Running"),
    blocker,
    passed: passed.filter((stage) => !hasPassed(run.control, stage)).map(({ name }) => name),
    late: namesInState(progressIn(run, passed), "NotStarted"),
    deferred: namesInState(progressIn(run, begun), "Deferred"),
  };
}

function decide(run: Run, nowMs: number, options: PlannerOptions): Step {
  let { control } = run;
  if (control.state !== "Running" && control.state !== "Stopping") return { control };
  const members = progressIn(run, run.stages);
  if (control.state === "Stopping" || namesInState(members, "Failed").length > 0)
    return { control: windDown(run, nowMs) };

  for (const stage of run.stages) {
    if (recordOf(control, stage.name).passedAtMs !== undefined) continue;
    const step = advance({ ...run, control }, stage, nowMs, options);
    if (recordOf(step.control, stage.name).passedAtMs === undefined) return step;
    control = step.control;
  }
  const state = namesInState(members, "Skipped").length === members.length ? "Skipped" : "Completed";
  return { control: { ...control, state, endedAtMs: nowMs } };
}

/** After a stop or a failure no member starts, and the run ends when the running ones have ended. */
function windDown(run: Run, nowMs: number): RunControl {
  const members = progressIn(run, run.stages);
  let { control } = run;
  for (const stage of run.stages) {
    const { passedAtMs, waitingSinceMs } = recordOf(control, stage.name);
    // The wait is there to show that the stage stays healthy. A member failed during it, so it starts over.
    if (
      passedAtMs === undefined &&
      waitingSinceMs !== undefined &&
      namesInState(progressIn(run, [stage]), "Failed").length > 0
    ) {
      control = withRecord(control, stage.name, { waitingSinceMs: undefined, rechecked: undefined });
    }
  }
  if (namesInState(members, "Running").length > 0) return { ...control, state: "Stopping" };
  return { ...control, state: namesInState(members, "Failed").length > 0 ? "Failed" : "Stopped", endedAtMs: nowMs };
}

/** Takes the first stage that has not passed as far as it can go. */
function advance(run: Run, stage: Stage, nowMs: number, options: PlannerOptions): Step {
  const { name } = stage;
  const record = recordOf(run.control, name);
  if (options.approvalBefore?.includes(name) && !record.approved && !record.skipped) {
    return { control: run.control, blocker: { kind: "approval", stage: name } };
  }
  const control = withRecord(run.control, name, { startedAtMs: record.startedAtMs ?? nowMs });
  const members = progressIn(run, [stage]);
  if (namesInState(members, "NotStarted", "Running").length > 0) {
    const start = stage.groups.flatMap((group) => {
      const inGroup = progressOfGroup(run, stage, group);
      const waiting = namesInState(inGroup, "NotStarted");
      if (options.sideBySide) return waiting;
      return namesInState(inGroup, "Running").length > 0 ? [] : waiting.slice(0, 1);
    });
    return { control: withRecord(control, name, { rechecked: undefined }), start };
  }
  const witnesses = record.skipped ? [] : (options.witnessesOf ?? completedMembers)(members);
  if (!witnesses) {
    const restarted = withRecord(control, name, { waitingSinceMs: undefined, rechecked: undefined });
    return { control: restarted, blocker: { kind: "deferred", stage: name } };
  }
  return waitAndPass({ ...run, control }, stage, nowMs, options.recheckAfterWait ? witnesses : []);
}

function completedMembers(members: readonly MemberProgress[]): string[] | undefined {
  const completed = namesInState(members, "Completed");
  return completed.length === 0 && namesInState(members, "Deferred").length > 0 ? undefined : completed;
}

function waitAndPass(run: Run, stage: Stage, nowMs: number, toRecheck: string[]): Step {
  const { name, waitSeconds } = stage;
  const members = progressIn(run, [stage]);
  const { rechecked, waitSkipped, ...record } = recordOf(run.control, name);
  const waitingSinceMs = startOf(record.waitingSinceMs, nowMs);
  // A stage with no members has nothing to wait on.
  if (waitSkipped || members.length === 0) {
    return { control: withRecord(run.control, name, { waitSkipped: true, passedAtMs: nowMs }) };
  }
  const control = withRecord(run.control, name, { waitingSinceMs });
  const untilMs = waitingSinceMs + waitSeconds * 1000;
  if (nowMs < untilMs) return { control, blocker: { kind: "wait", stage: name, untilMs } };
  if (waitSeconds > 0 && !rechecked && toRecheck.length > 0) {
    return { control, blocker: { kind: "recheck", stage: name, members: toRecheck } };
  }
  return { control: withRecord(control, name, { passedAtMs: nowMs }) };
}
