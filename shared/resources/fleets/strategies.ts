import { z } from "zod";
import type { Resource } from "../../engine/resource-type.ts";
import { defineResourceType } from "../define.ts";
import { FLEET_API_VERSIONS, shortName, UPDATE_STRATEGIES } from "./names.ts";

const MAX_STAGES = 100;
const MAX_GROUPS_IN_STAGE = 50;

const StageSpec = z.strictObject({
  name: shortName,
  groups: z
    .array(z.strictObject({ name: shortName }))
    .min(1)
    .max(MAX_GROUPS_IN_STAGE)
    .describe("They go side by side. A group is the members with that `group`."),
  afterStageWaitInSeconds: z.int32().min(0).default(0),
});

export const Strategy = z
  .strictObject({ stages: z.array(StageSpec).min(1).max(MAX_STAGES) })
  .superRefine(({ stages }, context) => {
    const seen = new Set<string>();
    const once = (kind: string, name: string, path: (string | number)[]): void => {
      const label = `${kind} '${name}'`;
      if (seen.has(label)) context.addIssue({ code: "custom", path, message: `repeats the ${label}` });
      seen.add(label);
    };
    for (const [s, stage] of stages.entries()) {
      once("stage", stage.name, ["stages", s, "name"]);
      for (const [g, group] of stage.groups.entries()) once("group", group.name, ["stages", s, "groups", g, "name"]);
    }
  });
export type Strategy = z.output<typeof Strategy>;

const UpdateStrategySpec = z.strictObject({ properties: z.strictObject({ strategy: Strategy }) });
export type UpdateStrategy = Resource<z.output<typeof UpdateStrategySpec>, undefined>;

export const updateStrategies = defineResourceType({
  type: UPDATE_STRATEGIES,
  apiVersions: FLEET_API_VERSIONS,
  tracked: false,
  name: shortName,
  schema: UpdateStrategySpec,
  patch: "none",
  eTagInBody: true,
  watched: true,
});
