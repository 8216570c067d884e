import { openNomadHost } from "../../clusters/nomad/host.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { jobspecHashOf } from "./comparison.ts";
import { hasRunToEnd, finalHealth, readHealth, readHealthOf } from "./health.ts";
import type { JobHealth, JobPlan, JobState } from "./schema.ts";

/** Asks Nomad how the job is doing now. The stored health may be old, and with `detach` there is none. */
export async function jobHealth(
  plan: JobPlan,
  state: JobState | undefined,
  context: ResourceContext,
): Promise<JobHealth> {
  const last = state?.delivered;
  if (last?.revision !== jobspecHashOf(plan.properties))
    return { state: "Progressing", message: "It is not registered yet." };
  const host = await openNomadHost(plan.clusterId, context);
  const client = host.client.job(last.namespace, plan.properties.nomadName);
  const job = await client.read();
  if (hasRunToEnd(last, job)) return finalHealth(state?.health) ?? { state: "Healthy", message: "It has ended." };
  if (!job) return { state: "Failed", code: "JobStopped", message: "It has been purged." };
  return readHealthOf(client, job, last.version, context.runtime);
}

/** Whether the job that is there now has failed, whichever version it is. One that is stopped or gone is only drift. */
export async function isJobFailing(
  plan: JobPlan,
  last: { namespace: string },
  context: ResourceContext,
): Promise<boolean> {
  const host = await openNomadHost(plan.clusterId, context);
  const client = host.client.job(last.namespace, plan.properties.nomadName);
  const job = await client.read();
  return !!job && !job.Stop && (await readHealth(client, job, context.runtime)).state === "Failed";
}
