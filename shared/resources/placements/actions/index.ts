import { z } from "zod";
import { SkipRequest } from "../../../rollout/control.ts";
import {
  action,
  requireSeenRevision,
  revisionNumber,
  SeenRevision,
  type LoadedPlacement,
  type PlacementAction,
} from "./action.ts";
import { approve, skip, start, stop, type Change } from "./controls.ts";
import { pushNow, retry, rollback } from "./moves.ts";

const ApproveRequest = z.strictObject({ stage: z.string().max(100), revision: revisionNumber });

export const placementActions = {
  approve: action("approve", ApproveRequest, async (...given) => ({ change: approve(...given) })),
  stop: control(SeenRevision, stop),
  start: control(SeenRevision, start),
  skip: control(SkipRequest.extend(SeenRevision.shape), skip),
  rollback,
  pushNow: { ...pushNow, urgent: true },
  retry,
};

function control<Input extends SeenRevision>(
  input: z.ZodType<Input>,
  change: (loaded: LoadedPlacement, input: Input) => Change,
): PlacementAction<Input> {
  return action("write", input, async (loaded, asked) => {
    requireSeenRevision(loaded.state, asked);
    return { change: change(loaded, asked) };
  });
}
