import { z } from "zod";
import { refusingFields, type Resource } from "../../engine/index.ts";
import { defineResourceType } from "../../framework/define.ts";
import { shortName } from "../../framework/fields.ts";
import { Strategy } from "../../rollout/strategy.ts";
import { FLEET_API_VERSIONS, UPDATE_STRATEGIES } from "./names.ts";

const UpdateStrategySpec = z.strictObject({ properties: z.strictObject({ strategy: Strategy }) });
export type UpdateStrategy = Resource<z.output<typeof UpdateStrategySpec>, undefined>;

const NO_GATES = "Stop the run between stages, or give the stage an afterStageWaitInSeconds.";
const ONE_AT_A_TIME = "A stage's groups go side by side, and each group's members one by one.";

/** What api-version 2026-06-01 adds to a strategy, in a resource of its own or in a run. */
export const withoutGates = refusingFields(
  Object.fromEntries(
    ["properties.strategy.stages.*", "properties.strategy.stages.*.groups.*"].flatMap((holder) => [
      [`${holder}.beforeGates`, NO_GATES],
      [`${holder}.afterGates`, NO_GATES],
      [`${holder}.maxConcurrency`, ONE_AT_A_TIME],
    ]),
  ),
);

export const updateStrategies = defineResourceType({
  type: UPDATE_STRATEGIES,
  schema: UpdateStrategySpec,
  api: {
    versions: { ...FLEET_API_VERSIONS, "2026-06-01": withoutGates },
    tracked: false,
    name: shortName,
    patch: "none",
    eTagInBody: true,
  },
  controller: { watched: true },
});
