import { z } from "zod";
import { FleetsyncError } from "../../../common/errors.ts";
import type { Report } from "../../../engine/index.ts";
import { approveStage, SkipRequest, skipTargets, startRun, stopRun } from "../../../rollout/control.ts";
import { isoNow } from "../../../runtime/runtime.ts";
import { nextRound, runOf, stateIn } from "../progress/members.ts";
import { barredByRestoreError, isBarredByRestore } from "../progress/order.ts";
import { RESUMED, withRollout } from "../progress/transitions.ts";
import { memberParts } from "../records/members.ts";
import type { MemberStatus, PlacementState } from "../records/model.ts";
import { statusOf } from "../status/status.ts";
import { action, revisionNumber, wrongState, type Act, type LoadedPlacement } from "./action.ts";
import { pushNow, retry, rollback } from "./moves.ts";

type Change = Report<PlacementState>;

const Nothing = z.strictObject({});

export const placementActions = {
  approve: action("approve", z.strictObject({ stage: z.string().max(100), revision: revisionNumber }), stored(approve)),
  stop: action("write", Nothing, stored(stop)),
  start: action("write", Nothing, stored(start)),
  skip: action("write", SkipRequest, stored(skip)),
  rollback,
  pushNow: { ...pushNow, urgent: true },
  retry,
};

function stored<Input>(change: (loaded: LoadedPlacement, input: Input) => Change): Act<Input> {
  return async (loaded, input) => ({ change: change(loaded, input) });
}

/** Only at the gate, so that whoever approves has seen how the stages before it went. */
function approve(
  { state, revision, members, by, context }: LoadedPlacement,
  asked: { stage: string; revision: number },
): Change {
  const { rollout } = state;
  if (asked.revision !== rollout.revision || rollout.kind !== "staged") {
    const problem = `Revision ${asked.revision} is not awaiting approval: the rollout is at revision ${rollout.revision}.`;
    throw new FleetsyncError("RevisionMismatch", {
      problem,
      remedy: "Look at the placement again.",
      status: 409,
      target: "revision",
    });
  }
  requireNotBarred(state);
  if (rollout.approvals.some(({ stage }) => stage === asked.stage)) return {};
  const { awaitingApproval } = statusOf(state, revision, members);
  if (awaitingApproval !== asked.stage) {
    throw wrongState(
      `The stage '${asked.stage}' is not awaiting approval${awaitingApproval ? `; '${awaitingApproval}' is` : ""}.`,
    );
  }
  const approvals = [...rollout.approvals, { ...asked, by, at: isoNow(context.runtime) }];
  return { state: withRollout(state, { control: approveStage(rollout.control, asked.stage), approvals }) };
}

function requireNotBarred(state: PlacementState): void {
  const { revision } = state.rollout;
  if (!isBarredByRestore(state, revision)) return;
  throw new FleetsyncError("RevisionBarred", { problem: barredByRestoreError(revision).message, status: 409 });
}

/** A rollout that only lacks evidence would go on by itself once mended, so it can be stopped although it is `Failed`. */
function stop({ state }: LoadedPlacement): Change {
  const { control, haltedWithoutEvidence } = state.rollout;
  if (haltedWithoutEvidence === undefined) return { state: withRollout(state, { control: stopRun(control) }) };
  return { state: withRollout(state, { ...RESUMED, control: stopRun({ ...control, state: "Running" }) }) };
}

function start(loaded: LoadedPlacement): Change {
  const { state, revision, members, context } = loaded;
  const { rollout } = state;
  // Whoever mends a site, or skips it, and then calls `start` must not fail because the rollout was quicker.
  if (rollout.resumedUnasked && ["Running", "Completed"].includes(rollout.control.state)) {
    return { state: withRollout(state, { resumedUnasked: undefined }) };
  }
  if (rollout.undoes && rollout.control.state === "Completed") {
    throw wrongState(
      `Revision ${rollout.undoes.revision} has been rolled back, so there is nothing to resume. Use 'retry' to roll the spec and the vault's newest versions out again.`,
    );
  }
  requireNotBarred(state);
  const nowMs = context.runtime.nowMs();
  const { control, retry: failed } = startRun(runOf(rollout, revision, members), nowMs);
  const stuck = members.filter((member) => stateIn(rollout, member) === "Deferred" && member.needsPerson);
  return {
    state: withRollout(state, { ...RESUMED, control }),
    parts: changeMembers(loaded, [...failed, ...stuck.map(({ name }) => name)], (member) => ({
      ...nextRound(member, nowMs),
      state: "Running",
    })),
  };
}

function skip(loaded: LoadedPlacement, { targets }: z.output<typeof SkipRequest>): Change {
  const { state, revision, members } = loaded;
  const { control, skipped } = skipTargets(runOf(state.rollout, revision, members), targets);
  return {
    state: withRollout(state, { control }),
    parts: changeMembers(loaded, skipped, (member) => ({ ...member, rollout: state.rollout.serial, state: "Skipped" })),
  };
}

function changeMembers(
  { placement, members }: LoadedPlacement,
  names: readonly string[],
  change: (member: MemberStatus) => MemberStatus,
): Change["parts"] {
  const named = new Set(names);
  const after = members.map((member) => (named.has(member.name) ? change(member) : member));
  return memberParts(placement, after, new Map(members.map((member) => [member.name, member])));
}
