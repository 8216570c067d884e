import { z } from "zod";
import { FleetsyncError } from "../../../common/errors.ts";
import type { Report } from "../../../engine/index.ts";
import { defineAction, type ResourceContext } from "../../../framework/define.ts";
import { readMembers } from "../records/members.ts";
import type { MemberStatus, Placement, PlacementState, Revision } from "../records/model.ts";
import { readRevision } from "../records/revisions.ts";
import type { PlacementSpec } from "../spec/schema.ts";

export interface LoadedPlacement {
  placement: Placement;
  state: PlacementState;
  /** The one that the present rollout delivers. */
  revision: Revision;
  members: MemberStatus[];
  by: string;
  context: ResourceContext;
}

export type Act<Input> = (
  loaded: LoadedPlacement,
  input: Input,
) => Promise<{ change: Report<PlacementState> } | { dryRun: unknown }>;

export type PlacementAction<Input> = ReturnType<typeof defineAction<PlacementSpec, PlacementState, Input>>;

export const revisionNumber = z.int().min(1);

export function action<Input>(
  right: "approve" | "write",
  input: z.ZodType<Input>,
  act: Act<Input>,
): PlacementAction<Input> {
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
      return act(
        { placement, state, revision, members: [...members.values()], by: request.caller.id, context },
        request.input,
      );
    },
  });
}

export function wrongState(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidRunState", { problem, status: 409 });
}
