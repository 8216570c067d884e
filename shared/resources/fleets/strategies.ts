import { z } from "zod";
import type { Resource } from "../../engine/index.ts";
import { defineResourceType } from "../../framework/define.ts";
import { shortName } from "../../framework/fields.ts";
import { Strategy } from "../../rollout/strategy.ts";
import { FLEET_API_VERSIONS, UPDATE_STRATEGIES } from "./names.ts";

const UpdateStrategySpec = z.strictObject({ properties: z.strictObject({ strategy: Strategy }) });
export type UpdateStrategy = Resource<z.output<typeof UpdateStrategySpec>, undefined>;

export const updateStrategies = defineResourceType({
  type: UPDATE_STRATEGIES,
  schema: UpdateStrategySpec,
  api: { versions: FLEET_API_VERSIONS, tracked: false, name: shortName, patch: "none", eTagInBody: true },
  controller: { watched: true },
});
