import { z } from "zod";
import type { Resource } from "../../../engine/resource-type.ts";
import { clusterOf } from "../../clusters/parent.ts";
import { defineResourceType } from "../../define.ts";
import { childType, placeInCluster } from "../child.ts";
import { checkIdentity, readJsonJob } from "./jobspec.ts";
import { reconcileJob, removeJob, surveyJobs, whatIfJob } from "./life-cycle.ts";
import { JobProperties, type JobPlan, type JobState } from "./schema.ts";

type JobResource = Resource<{ properties: JobProperties }, JobState>;

export const jobs = defineResourceType<JobResource["spec"], JobState>({
  ...childType("jobs", ["namespace"]),
  schema: z.strictObject({ properties: JobProperties }),
  // Only Nomad can parse HCL, so a fault in that fails the operation.
  async admit({ spec: { properties } }) {
    const job = readJsonJob(properties);
    if (job) checkIdentity(job, properties);
  },
  place: async (draft) => placeInCluster(draft),
  reconcile: (job, pass) => reconcileJob(planOf(job), job.state, pass),
  remove: (job, pass) => removeJob(planOf(job), job.state, pass),
  survey: (all, context) => surveyJobs(all, context, planOf),
  whatIf: (draft, context) => whatIfJob(planOf(draft), draft.state, context),
  present({ state: { delivered, health } = {}, problem }) {
    const { namespace, version, createIndex, jobModifyIndex } = delivered ?? {};
    const status = { namespace, version, createIndex, jobModifyIndex, health: health?.state, message: health?.message };
    return { status: delivered && status, lastError: problem };
  },
});

function planOf(job: JobResource): JobPlan {
  return { owner: { id: job.id, uid: job.uid }, clusterId: clusterOf(job), properties: job.spec.properties };
}
