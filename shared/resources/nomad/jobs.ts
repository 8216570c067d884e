import { z } from "zod";
import { promptingProbes } from "../../clusters/connectivity.ts";
import { clusterOf } from "../../clusters/host/host.ts";
import { NOMAD_CLUSTERS } from "../../clusters/nomad/names.ts";
import {
  inSpecOrder,
  reconcileInSpecOrder,
  specOrderOf,
  type SpecOrdered,
} from "../../clusters/ownership/in-spec-order.ts";
import { detectJobDrift } from "../../delivery/nomad-job/drift.ts";
import { checkIdentity, readJsonJob } from "../../delivery/nomad-job/jobspec.ts";
import { reconcileJob } from "../../delivery/nomad-job/reconcile.ts";
import { removeJob } from "../../delivery/nomad-job/remove.ts";
import { JobProperties, type JobPlan, type JobState } from "../../delivery/nomad-job/schema.ts";
import { whatIfJob } from "../../delivery/nomad-job/what-if.ts";
import type { Resource } from "../../engine/index.ts";
import { defineResourceType } from "../../framework/define.ts";
import { CHILD_API, childFieldRules, placeInCluster } from "./children/child.ts";

type State = JobState & SpecOrdered;
type JobResource = Resource<{ properties: JobProperties }, State>;

export const jobs = defineResourceType<JobResource["spec"], State>({
  type: `${NOMAD_CLUSTERS}/jobs`,
  schema: z.strictObject({ properties: JobProperties }),
  api: {
    ...CHILD_API,
    whatIf: (draft, context) => whatIfJob({ ...planOf(draft), order: specOrderOf(draft) }, draft.state, context),
    present({ state: { delivered, health } = {}, problem }) {
      const { namespace, version, createIndex, jobModifyIndex } = delivered ?? {};
      const status = {
        namespace,
        version,
        createIndex,
        jobModifyIndex,
        health: health?.state,
        message: health?.message,
      };
      return { status: delivered && status, lastError: problem };
    },
  },
  fields: { ...childFieldRules("namespace") },
  admission: {
    // Only Nomad can parse HCL, so a fault in that fails the operation.
    async check({ spec: { properties } }) {
      const job = readJsonJob(properties);
      if (job) checkIdentity(job, properties);
    },
    place: async (draft) => placeInCluster(draft),
  },
  controller: {
    reconcile: promptingProbes((job, pass) =>
      reconcileInSpecOrder(job, { description: `job '${job.spec.properties.nomadName}'`, pass }, (order, state) =>
        reconcileJob({ ...planOf(job), order }, state, pass),
      ),
    ),
    remove: (job, pass) => inSpecOrder(job, (order, state) => removeJob(planOf(job), state, pass, order)),
    detectDrift: (all, context) => detectJobDrift(all, context, planOf),
  },
});

function planOf(job: JobResource): JobPlan {
  return { owner: { id: job.id, uid: job.uid }, clusterId: clusterOf(job), properties: job.spec.properties };
}
