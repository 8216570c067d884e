import { openNomadHost } from "../../clusters/nomad/host.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { announced, stillOpen, type Stake } from "../../clusters/ownership/nomad-claim.ts";
import { FleetsyncError } from "../../common/errors.ts";
import type { Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { nomadSays } from "../../providers/nomad/errors.ts";
import { JobClient, type Job } from "../../providers/nomad/jobs.ts";
import { compare, findReversal, revisionOf, type Comparison } from "./comparison.ts";
import { isSpent, lastWord, readHealth, runsOnce } from "./health.ts";
import { isOurs, stakeOf, withMarks } from "./ownership.ts";
import type { DeliveredJob, JobPlan, JobState } from "./schema.ts";

const FIRST_POLL_MS = 500;
const LONGEST_POLL_MS = 15_000;

type Pass = ResourcePass<JobState>;

/** One pass for any resource that keeps a job: registers it if it differs, and follows it until it is healthy. */
export async function reconcileJob(plan: JobPlan, state: JobState | undefined, pass: Pass): Promise<Outcome<JobState>> {
  await pass.watch([plan.clusterId]);
  const host = await openNomadHost(plan.clusterId, pass);
  const last = state?.delivered;
  if (last) {
    const stake = stakeOf(plan, host, last.namespace);
    await pass.watch([stake.topic]);
    if (last.revision === revisionOf(plan.properties)) {
      const client = new JobClient(host.client, last.namespace, plan.properties.nomadName);
      const job = await client.read();
      if (job?.JobModifyIndex === last.jobModifyIndex) return follow(plan, state, { client, job, stake });
      if (isSpent(last, job)) return conclude(plan, { ...state, health: lastWord(state.health) }, stake);
    }
  }

  const comparison = await compare(plan, state, host, pass);
  const { client, stake, changes } = comparison;
  const reversal = changes.length > 0 ? await findReversal(plan, last, comparison) : undefined;
  if (reversal) return conclude(plan, { ...state, health: reversal }, stake);
  await pass.watch([stake.topic]);
  const attempts = stillOpen(state?.attempts, Date.now());
  const job = await register(plan, { ...state, identity: stake.identity, attempts }, comparison, pass);
  const delivered: DeliveredJob = {
    key: stake.identity,
    namespace: job.Namespace,
    createIndex: job.CreateIndex,
    jobModifyIndex: job.JobModifyIndex,
    version: job.Version,
    revision: revisionOf(plan.properties),
    runsOnce: runsOnce(job),
    registeredAtMs: Date.now(),
  };
  // A job that exists fences every create still on its way, but only until it is purged.
  const registered = { identity: stake.identity, attempts, delivered };
  await pass.save({ state: registered });
  return follow(plan, registered, { client, job, stake });
}

/** Gives the job as it is afterwards. An unchanged one is left alone, since registering it makes an evaluation. */
async function register(plan: JobPlan, state: JobState, comparison: Comparison, pass: Pass): Promise<Job> {
  const { client, stake, job, wanted, definition, changes } = comparison;
  const isDue = !job || changes.length > 0;
  const write = async (): Promise<void> => {
    if (isDue) await client.register(withMarks(definition, plan.owner), wanted.submission, job?.JobModifyIndex ?? 0);
  };
  try {
    if (job && isOurs(job, plan.owner, state)) await pass.confirm().then(write);
    else await announced(pass, { state, stake, attempt: { atMs: Date.now() } }, write);
  } catch (error) {
    throw nomadSays(error, /Enforcing job modify index/) ? targetChanged(stake.description) : error;
  }
  const after = isDue ? await client.read() : job;
  // Someone else's registration may have followed ours at once, and must not be recorded as ours.
  if (!after || (isDue && after.Version > (job ? job.Version + 1 : 0))) throw targetChanged(stake.description);
  return after;
}

async function follow(
  plan: JobPlan,
  state: JobState,
  { client, job, stake }: { client: JobClient; job: Job; stake: Stake },
): Promise<Outcome<JobState>> {
  const health = plan.properties.detach ? undefined : await readHealth(client, job);
  return conclude(plan, { ...state, health }, stake);
}

function conclude({ properties }: JobPlan, state: JobState, { description }: Stake): Outcome<JobState> {
  const { health, delivered } = state;
  if (!health || health.state === "Healthy" || properties.detach) return { kind: "done", state };
  if (health.state === "Failed") {
    const problem = `The ${description} is not healthy. ${health.message}`;
    return { kind: "failed", error: new FleetsyncError(health.code, { problem }), state };
  }
  const ageMs = Date.now() - (delivered?.registeredAtMs ?? 0);
  const afterMs = Math.min(Math.max(ageMs / 10, FIRST_POLL_MS), LONGEST_POLL_MS);
  return {
    kind: "again",
    afterMs,
    waitingFor: `the ${description} (${health.message})`,
    patient: health.patient,
    state,
  };
}
