// What every new revision needs, whether a pass or an action makes it.
import { FleetsyncError } from "../../../common/errors.ts";
import type { Report } from "../../../engine/index.ts";
import type { ResourceContext } from "../../../framework/define.ts";
import { DEFAULT_STAGE } from "../../../rollout/stages.ts";
import type { Strategy } from "../../../rollout/strategy.ts";
import type { UpdateStrategy } from "../../fleets/strategies.ts";
import type { Placement, PlacementState, Revision } from "../records/model.ts";
import { revisionPart, sortOutRevisions } from "../records/revisions.ts";
import type { PlacementProperties } from "../spec/schema.ts";
import { beginRevision } from "./transitions.ts";

/** Refuses a strategy that has lost a gated stage, since the revision would then go out with no approval. */
export async function strategyOf(
  properties: PlacementProperties,
  former: Revision | undefined,
  context: ResourceContext,
): Promise<Strategy | undefined> {
  const { updateStrategyId, approvalBefore = [] } = properties;
  // Only the present spec keeps its strategy from being deleted. A restored one may have to make do with its copy.
  const stored = updateStrategyId === undefined ? undefined : await context.store.get<UpdateStrategy>(updateStrategyId);
  const strategy = updateStrategyId === undefined ? undefined : (stored?.spec.properties.strategy ?? former?.strategy);
  const names = strategy?.stages.map(({ name }) => name) ?? [DEFAULT_STAGE];
  const index = approvalBefore.findIndex((stage) => !names.includes(stage));
  if (index < 0) return strategy;
  const target = `properties.approvalBefore[${index}]`;
  const problem = `${target} names the stage '${approvalBefore[index]}', and the stages are ${names.join(", ")}.`;
  throw new FleetsyncError("ApprovalStageMissing", { problem, remedy: "Correct it, or the strategy.", target });
}

/** What it takes to store a new revision and begin its rollout, dropping the revisions that are no longer kept. */
export async function withRevision(
  placement: Placement,
  revision: Revision,
  context: ResourceContext,
): Promise<Report<PlacementState> & { state: PlacementState; kept: Revision[] }> {
  const { state, events } = beginRevision(placement.state, revision, context.runtime.nowMs());
  const { kept, dropped } = await sortOutRevisions(placement, state, context);
  const fates = state.fates.filter((outcome) => kept.some((each) => each.revision === outcome.revision));
  return { state: { ...state, fates }, events, parts: [...dropped, revisionPart(revision)], kept };
}
