import { excerpt } from "../../common/text.ts";
import type { Health } from "./workload.ts";

/** The fields that matter here. A restart sends all the others back as they came. */
export interface NomadJob {
  Type: string;
  Version: number;
  CreateIndex: number;
  JobModifyIndex: number;
  Status: string;
  Stop: boolean;
  Meta: Record<string, string> | null;
  Periodic?: object | null;
  ParameterizedJob?: object | null;
  TaskGroups: { Name: string; Count: number }[];
}

export interface NomadDeployment {
  JobVersion: number;
  JobCreateIndex: number;
  Status: string;
  StatusDescription: string;
}

export interface NomadAllocation {
  TaskGroup: string;
  JobVersion: number;
  DesiredStatus: string;
  ClientStatus: string;
  NextAllocation?: string;
  FollowupEvalID?: string;
}

/** Healthy once the present version's deployment, if it has one, has succeeded and its allocations still run. */
export function judgeJob(
  job: NomadJob,
  { deployments, allocations }: { deployments: readonly NomadDeployment[]; allocations: readonly NomadAllocation[] },
  description: string,
): Health {
  if (job.Stop) return { state: "failed", problem: `The ${description} is stopped.` };
  // These run nothing themselves: each launch is a job of its own.
  if (job.Periodic ?? job.ParameterizedJob) return { state: "healthy" };
  return judgeDeployment(job, deployments, description) ?? judgeAllocations(job, allocations, description);
}

function judgeDeployment(job: NomadJob, all: readonly NomadDeployment[], description: string): Health | undefined {
  const of = (version: number): NomadDeployment | undefined =>
    all.find(({ JobVersion, JobCreateIndex }) => JobVersion === version && JobCreateIndex === job.CreateIndex);
  const [present, former] = [of(job.Version), of(job.Version - 1)];
  // With auto_revert, a failure makes a new version of what ran before, and that one's success is not the change's.
  const reverted = former?.Status === "failed" && /- rolling back to job version/.test(former.StatusDescription);
  const deployment = reverted ? former : present;
  if (!deployment || deployment.Status === "successful") return undefined;
  if (deployment.Status !== "failed" && deployment.Status !== "cancelled") {
    return { state: "progressing", waitingFor: `the deployment of the ${description}, which is ${deployment.Status}` };
  }
  const reason = excerpt(deployment.StatusDescription, 200);
  return { state: "failed", problem: `The deployment of the ${description} did not succeed: ${reason}.` };
}

function judgeAllocations(job: NomadJob, all: readonly NomadAllocation[], description: string): Health {
  const wanted = all.filter(({ DesiredStatus, NextAllocation }) => DesiredStatus === "run" && !NextAllocation);
  const present = wanted.filter(({ JobVersion }) => JobVersion === job.Version);
  if (present.some(({ ClientStatus, FollowupEvalID }) => ClientStatus === "failed" && !FollowupEvalID)) {
    return { state: "failed", problem: `An allocation of the ${description} has failed, and has no replacement.` };
  }
  const good = job.Type.endsWith("batch") ? ["running", "complete"] : ["running"];
  for (const { Name, Count } of job.TaskGroups) {
    const have = present.filter(({ TaskGroup, ClientStatus }) => TaskGroup === Name && good.includes(ClientStatus));
    // A system job runs once on each node that suits it, which only its allocations show.
    const live = wanted.filter(({ TaskGroup, ClientStatus }) => TaskGroup === Name && isLive(ClientStatus));
    const want = job.Type.startsWith("sys") ? Math.max(Count, live.length) : Count;
    if (have.length >= want) continue;
    const waitingFor = `the ${description} to run ${want} updated allocations of '${Name}' (it runs ${have.length})`;
    return { state: "progressing", waitingFor };
  }
  return { state: "healthy" };
}

function isLive(clientStatus: string): boolean {
  return clientStatus === "pending" || clientStatus === "running";
}
