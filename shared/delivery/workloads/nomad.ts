import { getPath } from "../../common/json.ts";
import type { NomadHost } from "../../clusters/host/host.ts";
import { nomadPath, type NomadCall } from "../../providers/nomad/calls.ts";
import { nomadSays } from "../../providers/nomad/errors.ts";
import type { NomadJob } from "../../providers/nomad/jobs.ts";
import { readHealthOf, runsOnce } from "../nomad-job/health.ts";
import type { JobHealth } from "../nomad-job/schema.ts";
import { templateHash, type Health, type ObservedWorkload, type Workload } from "./workload.ts";

/** In the job's Meta, where any change replaces its allocations. It is stored in users' clusters. */
const RESTARTED_META = "fleetsync.restarted";

export function nomadWorkload(
  { name: cluster, client, runtime }: Pick<NomadHost, "name" | "client" | "runtime">,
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

  const jobClient = client.job(namespace, name);

  async function restart(job: NomadJob, stamp: string): Promise<boolean> {
    // A stopped job is left alone, and so is a batch job that has ended, which registering would run again.
    if (isOver(job)) return true;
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
      const job = await jobClient.read();
      return job && { ...stampAndTemplate(job), restart: (stamp) => restart(job, stamp) };
    },
    async inspect() {
      const job = await jobClient.read();
      if (!job) return undefined;
      // We do not store which job version the restart made. If `auto_revert` undid it, it is the one before the present
      // version, so that one is checked for a revert.
      const version = job.Stop ? job.Version : job.Version - 1;
      const health = asWorkloadHealth(await readHealthOf(jobClient, job, version, runtime), description);
      return { ...stampAndTemplate(job), health, isIdle: isIdle(job) };
    },
  };
}

/** Nomad updates much of a task in place, so only what is sure to replace its allocations is taken for its template. */
function stampAndTemplate(job: NomadJob): Pick<ObservedWorkload, "stamp" | "template"> {
  const { [RESTARTED_META]: stamp, ...meta } = job.Meta ?? {};
  const tasks = job.TaskGroups.flatMap((group) => getPath(group, "Tasks") ?? []);
  return {
    stamp,
    template: templateHash([
      job.CreateIndex,
      meta,
      tasks.map((task) => [getPath(task, "Config"), getPath(task, "Env")]),
    ]),
  };
}

/** A dead service is not over: Nomad calls it dead once all its tasks have crashed, and a new value may be the cure. */
function isOver(job: NomadJob): boolean {
  return job.Stop || (runsOnce(job) && job.Status === "dead");
}

function isIdle(job: NomadJob): boolean {
  const isScaledToZero = !job.Type.startsWith("sys") && job.TaskGroups.every(({ Count }) => Count === 0);
  return isOver(job) || isScaledToZero || Boolean(job.Periodic ?? job.ParameterizedJob);
}

function asWorkloadHealth({ state, message }: JobHealth, description: string): Health {
  if (state === "Healthy") return { state: "healthy" };
  if (state === "Failed") return { state: "failed", problem: `The ${description} is not healthy. ${message}` };
  const reason = message.charAt(0).toLowerCase() + message.slice(1).replace(/\.$/, "");
  return { state: "progressing", waitingFor: `the ${description} to be healthy (${reason})` };
}
