import { z } from "zod";
import { shortName } from "../framework/fields.ts";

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
