import { nomadPath, type NomadCall, type NomadClient } from "../../providers/nomad/client.ts";
import { nomadSays } from "../../providers/nomad/errors.ts";
import { judgeJob, type NomadAllocation, type NomadDeployment, type NomadJob } from "./nomad-health.ts";
import { missingWorkload, type Workload } from "./workload.ts";

/** In the job's Meta, where any change replaces its allocations. It is stored in users' clusters. */
export const RESTARTED_META = "fleetsync.restarted";

export function nomadWorkload(
  { name: cluster, client }: { name: string; client: NomadClient },
  namespace: string,
  name: string,
): Workload {
  const subject = `job '${namespace}/${name}'`;
  const description = `${subject} in the cluster '${cluster}'`;
  const reading = (tail = "", query = {}): NomadCall => ({
    what: `read the ${subject}`,
    path: nomadPath`/v1/job/${name}` + tail,
    query: { namespace, ...query },
  });

  async function restart(job: NomadJob, stamp: string): Promise<boolean> {
    // Nothing runs that could hold an old value, and a batch job that has ended would be run again.
    if (job.Stop || job.Status === "dead") return true;
    const body = {
      Job: { ...job, Meta: { ...job.Meta, [RESTARTED_META]: stamp } },
      // Without it, the new version would lose the source that Nomad's UI shows.
      Submission: await client.find(reading("/submission", { version: job.Version })),
      EnforceIndex: true,
      JobModifyIndex: job.JobModifyIndex,
    };
    try {
      await client.call({ ...reading(), what: `restart the ${subject}`, method: "POST", body });
      return true;
    } catch (error) {
      if (nomadSays(error, /Enforcing job modify index/i)) return false;
      throw error;
    }
  }

  return {
    ref: { kind: "Job", name },
    description,
    async read() {
      const job = await client.find<NomadJob>(reading());
      return job && { stamp: job.Meta?.[RESTARTED_META], restart: (stamp) => restart(job, stamp) };
    },
    async health() {
      const job = await client.find<NomadJob>(reading());
      if (!job) return missingWorkload(description);
      // In this order, so that no allocation is seen without the deployment that placed it.
      const allocations = await client.list<NomadAllocation>(reading("/allocations"));
      const deployments = await client.list<NomadDeployment>(reading("/deployments"));
      return judgeJob(job, { deployments, allocations }, description);
    },
  };
}
