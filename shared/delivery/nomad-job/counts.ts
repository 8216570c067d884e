// The count of a group with a `scaling` block belongs to whoever scales it. The jobspec sets it only when the job is
// new, and when the jobspec's own count changes.

import type { NomadJob } from "../../providers/nomad/jobs.ts";
import type { GroupDefinition, JobDefinition } from "./jobspec.ts";
import type { GroupCount } from "./schema.ts";

/** What is known of a job's counts. */
export interface KnownCounts {
  /** The job, if it is there and its counts are not left over from a deleted resource. */
  job: Pick<NomadJob, "TaskGroups"> | undefined;
  /** As of the last registration. A job that is being adopted has none. */
  recorded: readonly GroupCount[] | undefined;
}

/** The definition with each scaled group at the count that it has been scaled to. */
export function withScaledCounts(definition: JobDefinition, known: KnownCounts): JobDefinition {
  return { ...definition, TaskGroups: definition.TaskGroups?.map((group) => withScaledCount(group, known)) };
}

function withScaledCount(group: GroupDefinition, { job, recorded }: KnownCounts): GroupDefinition {
  const { Name, Count, Scaling } = group;
  const before = recorded?.find((each) => each.group === Name);
  const scaled = job?.TaskGroups.find((each) => each.Name === Name)?.Count ?? before?.running;
  const isNewCount = typeof Count === "number" && before !== undefined && before.declared !== Count;
  if (!Scaling || scaled === undefined || isNewCount) return group;
  // Nomad takes an omitted minimum from the count that is sent, so the group could never be scaled down again.
  const Min = Scaling.Min ?? Count ?? 1;
  // It refuses a count outside the limits, which the new jobspec may have moved.
  return { ...group, Count: Math.min(Math.max(scaled, Min), Scaling.Max ?? Infinity), Scaling: { ...Scaling, Min } };
}

/** What to record of a jobspec and of the job that came of it. */
export function countsOf(definition: JobDefinition, job?: Pick<NomadJob, "TaskGroups">): GroupCount[] {
  return (definition.TaskGroups ?? []).map(({ Name = "", Count }) => ({
    group: Name,
    declared: Count ?? undefined,
    running: job?.TaskGroups.find((each) => each.Name === Name)?.Count,
  }));
}
