import { z } from "zod";
import { FleetsyncError } from "../../../common/errors.ts";
import type { Report } from "../../../engine/index.ts";
import { defineAction, type ResourceContext } from "../../../framework/define.ts";
import { isoNow } from "../../../runtime/runtime.ts";
import { readMembers } from "../records/members.ts";
import type { MemberStatus, Placement, PlacementState, Revision, Signature } from "../records/model.ts";
import { readRevision } from "../records/revisions.ts";
import type { PlacementSpec } from "../spec/schema.ts";
import { shownRevision } from "../status/status.ts";

export interface LoadedPlacement {
  placement: Placement;
  state: PlacementState;
  /** The one that the present rollout delivers. */
  revision: Revision;
  members: MemberStatus[];
  context: ResourceContext;
}

export type Act<Input> = (
  loaded: LoadedPlacement,
  input: Input,
  signature: Signature,
) => Promise<{ change: Report<PlacementState> } | { dryRun: unknown }>;

export type PlacementAction<Input> = ReturnType<typeof defineAction<PlacementSpec, PlacementState, Input>>;

export const revisionNumber = z.int().min(1);

export const SeenRevision = z.strictObject({
  from: revisionNumber
    .optional()
    .describe("The revision that the caller saw. If the placement has moved on, the answer is 409."),
});
export type SeenRevision = z.output<typeof SeenRevision>;

export function requireSeenRevision({ rollout }: PlacementState, { from }: SeenRevision): void {
  const present = shownRevision(rollout);
  if (from === undefined || from === present) return;
  throw new FleetsyncError("RevisionMismatch", {
    problem: `The placement has moved on: it is at revision ${present}, not ${from}.`,
    remedy: "Look at it again.",
    status: 409,
    target: "from",
  });
}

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
      const { caller, input: asked } = request;
      const signature = { by: caller.id, byName: caller.name, at: isoNow(context.runtime) };
      return act({ placement, state, revision, members: [...members.values()], context }, asked, signature);
    },
  });
}

export function wrongState(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidRunState", { problem, status: 409 });
}
