// A placement's members in the present rollout: their states, and how the shared planner sees them.
import type { PlannerOptions, Run, Stage } from "../../../rollout/model.ts";
import { assignStages } from "../../../rollout/stages.ts";
import type { HealthVerdict, MemberStatus, Revision, Rollout } from "../records/model.ts";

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

/** A member's state in the present rollout. */
export function stateIn(rollout: Rollout, member: MemberStatus): MemberStatus["state"] {
  return member.rollout === rollout.serial ? member.state : "NotStarted";
}

/** The rollout as the planner sees it. Late members, and those that a rollback need not touch, are not part of it. */
export function runOf(rollout: Rollout, revision: Revision, members: readonly MemberStatus[]): Run {
  const planned = members.filter((member) =>
    member.rollout === rollout.serial ? !member.late : isAffectedBy(rollout, member),
  );
  return {
    stages: rollout.kind === "staged" ? stagesOf(revision, planned) : assignStages(undefined, planned),
    progress: new Map(planned.map((member) => [member.name, { state: stateIn(rollout, member) }])),
    control: rollout.control,
  };
}

/** Every member is, but in a rollback: that leaves alone one that was skipped earlier, and so holds something older still. */
export function isAffectedBy({ undoes, revision }: Rollout, { pin }: MemberStatus): boolean {
  return !undoes || (!!pin && (pin.revision > revision || pin.revision === undoes.revision));
}

/**
 * Asks the member's targets to judge their health anew. A round's number is the time, where that is greater, so that a
 * member which has left and joined again does not repeat a number under which a target still holds a verdict.
 */
export function nextRound(member: MemberStatus, nowMs: number, recheck?: true): MemberStatus {
  return {
    ...member,
    round: Math.max(member.round + 1, nowMs),
    recheck,
    error: undefined,
    waitingFor: undefined,
    message: undefined,
  };
}

/** The member's status once its targets' verdict on the present round is taken into it. */
export function withVerdict(
  member: MemberStatus,
  verdict: HealthVerdict,
  rollout: Rollout,
  { properties }: Revision,
): MemberStatus {
  const shown: MemberStatus = {
    ...member,
    waitingFor: verdict.kind === "progressing" ? verdict.waitingFor : undefined,
    message: verdict.kind === "healthy" ? verdict.message : undefined,
    error: "error" in verdict ? verdict.error : undefined,
  };
  const state = stateIn(rollout, member);
  // Trouble that comes after a member was done, or before its turn, is shown and decides nothing.
  const isBeingJudged = ["Running", "Deferred", "Failed"].includes(state) || (state === "Completed" && member.recheck);
  if (!isBeingJudged) return shown;

  const becomes = (next: MemberStatus["state"]): MemberStatus => ({ ...shown, state: next, recheck: undefined });
  switch (verdict.kind) {
    case "healthy":
      return becomes("Completed");
    case "failed":
      return becomes("Failed");
    case "progressing":
      if (state === "Failed") return member;
      // A deferred member that answers again holds its stage up like any other.
      return state === "Deferred" ? { ...shown, state: "Running" } : shown;
    case "unreachable":
      if (properties.onUnreachable === "Fail") return verdict.final ? becomes("Failed") : shown;
      return becomes(state === "Failed" ? "Failed" : "Deferred");
  }
}
