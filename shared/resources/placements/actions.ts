import { z } from "zod";
import { FleetsyncError } from "../../common/errors.ts";
import type { Report } from "../../engine/index.ts";
import { defineAction, type ResourceContext } from "../../framework/define.ts";
import { approveStage, SkipRequest, skipTargets, startRun, stopRun } from "../../rollout/control.ts";
import { isoNow } from "../../runtime/runtime.ts";
import { listMembers } from "../fleets/members.ts";
import { nextRound, runOf } from "./progress/members.ts";
import { beginRollback, withRollout } from "./progress/transitions.ts";
import { memberParts, readMembers } from "./reconcile.ts";
import type { MemberStatus, Placement, PlacementState, Revision } from "./records/model.ts";
import { readRevision } from "./records/revisions.ts";
import { withRevision } from "./revise.ts";
import { selectMembers } from "./selection/members.ts";
import { followedObjects, readNewest } from "./selection/vault-versions.ts";
import type { PlacementSpec } from "./spec/schema.ts";
import { statusOf } from "./status.ts";

interface LoadedPlacement {
  placement: Placement;
  state: PlacementState;
  revision: Revision;
  members: MemberStatus[];
  by: string;
  context: ResourceContext;
}

type Change = Report<PlacementState>;

const revisionNumber = z.int().min(1);
const Nothing = z.strictObject({});

export const placementActions = {
  approve: action("approve", z.strictObject({ stage: z.string().max(100), revision: revisionNumber }), approve),
  stop: action("write", Nothing, ({ state }) => ({
    state: withRollout(state, { control: stopRun(state.rollout.control) }),
  })),
  start: action("write", Nothing, start),
  skip: action("write", SkipRequest, skip),
  rollback: action("write", z.strictObject({ revision: revisionNumber.optional() }), rollback),
  pushNow: { ...action("write", Nothing, pushNow), urgent: true },
};

function action<Input>(
  right: "approve" | "write",
  input: z.ZodType<Input>,
  change: (loaded: LoadedPlacement, input: Input) => Change | Promise<Change>,
): ReturnType<typeof defineAction<PlacementSpec, PlacementState, Input>> {
  return defineAction<PlacementSpec, PlacementState, Input>({
    right,
    input,
    async run(placement, request, context) {
      const { state } = placement;
      if (!state) throw wrongState("The placement has no revision yet.");
      const [revision, members] = await Promise.all([
        readRevision(placement, state.rollout.revision, context),
        readMembers(placement, context),
      ]);
      return {
        change: await change(
          { placement, state, revision, members: [...members.values()], by: request.caller.id, context },
          request.input,
        ),
      };
    },
  });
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

function start(loaded: LoadedPlacement): Change {
  const { state, revision, members, context } = loaded;
  const { control, retry } = startRun(runOf(state.rollout, revision, members), context.runtime.nowMs());
  return {
    state: withRollout(state, { control, error: undefined }),
    parts: changeMembers(loaded, retry, (member) => ({
      ...nextRound(member, context.runtime.nowMs()),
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

async function rollback({ placement, state, context }: LoadedPlacement, asked: { revision?: number }): Promise<Change> {
  const { rollout, fates, barredBelow, completed } = state;
  // Otherwise a repeated call, or one just after an automatic rollback, would go back a further revision.
  if (rollout.kind === "rollback" && asked.revision === undefined) {
    throw wrongState(
      `It has already been rolled back, to revision ${rollout.revision}. Name a revision to go further.`,
    );
  }
  const proven = fates.filter((outcome) => outcome.proven).map((outcome) => outcome.revision);
  const earlier = fates.filter(
    (outcome) => outcome.proven && outcome.state !== "RolledBack" && outcome.revision < rollout.revision,
  );
  const to =
    asked.revision ??
    (completed === rollout.revision ? Math.max(0, ...earlier.map((outcome) => outcome.revision)) : completed);
  if (!to) throw wrongState("No earlier revision has reached the whole fleet, so there is nothing to go back to.");
  if (to < barredBelow) {
    const problem = `Revision ${to} is barred: pushNow replaced it with revision ${barredBelow}.`;
    throw new FleetsyncError("RevisionBarred", { problem, status: 409, target: "revision" });
  }
  await readRevision(placement, to, context);
  if (to === rollout.revision) throw wrongState(`The rollout is already at revision ${to}.`);
  // Going "back" to any other would pass the gates that it never passed.
  if (!proven.includes(to)) throw wrongState(`Revision ${to} never reached the whole fleet.`);
  return { state: beginRollback(state, to, undefined, context.runtime.nowMs()) };
}

/** The vault is read here, so that the caller learns at once if there is nothing good to push. */
async function pushNow({ placement, state, revision: active, context }: LoadedPlacement): Promise<Change> {
  const { properties } = active;
  const selected = selectMembers(properties, await listMembers(properties.fleetId, context));
  const { objects, failures } = await readNewest(
    await followedObjects(properties, selected, context),
    active.objects,
    context,
  );
  const failure = failures.find((error) => error.transient || !properties.secret?.partialSync);
  if (failure) throw failure;
  const revision: Revision = {
    ...active,
    revision: state.latest + 1,
    createdAt: isoNow(context.runtime),
    cause: "PushNow",
    objects,
  };
  return withRevision(placement, revision, context);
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

function wrongState(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidRunState", { problem, status: 409 });
}
