import { openNomadHost } from "../../clusters/nomad/host.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { withRecordedAttempt, unresolvedAttempts, type NomadClaim } from "../../clusters/ownership/nomad-claim.ts";
import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import type { Decision, Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { nomadSays } from "../../providers/nomad/errors.ts";
import type { NomadJob, JobClient } from "../../providers/nomad/jobs.ts";
import { pollIntervalMs, type Polling } from "../../runtime/backoff.ts";
import { compare, findAutoRevert, jobspecHashOf, type Comparison } from "./comparison.ts";
import { hasRunToEnd, finalHealth, readHealth, runsOnce } from "./health.ts";
import { isOurs, jobClaimOf, withMarks } from "./ownership.ts";
import type { DeliveredJob, JobPlan, JobState } from "./schema.ts";

const HEALTH_POLLING: Polling = { share: 0.1, shortestMs: 500, longestMs: 15_000 };

type Pass = ResourcePass<JobState>;

/** One pass over one job. */
interface JobPass {
  plan: JobPlan;
  pass: Pass;
  save: (state: JobState) => Promise<void>;
}

/**
 * One pass for any resource that keeps a job: registers it if it differs, and follows it until it is healthy. A failure
 * too has the state as it was last saved, so that a caller with further state of its own can build on it.
 */
export async function reconcileJob(plan: JobPlan, state: JobState | undefined, pass: Pass): Promise<Outcome<JobState>> {
  let saved = state;
  const save = async (next: JobState): Promise<void> => {
    await pass.save({ state: next });
    saved = next;
  };
  try {
    return await pass.apply({ watch: [plan.clusterId], read: () => decide({ plan, pass, save }, state) });
  } catch (error) {
    return { kind: "failed", error: asFleetsyncError(error), state: saved };
  }
}

async function decide(work: JobPass, state: JobState | undefined): Promise<Decision<Outcome<JobState>>> {
  const { plan, pass } = work;
  const host = await openNomadHost(plan.clusterId, pass);
  const last = state?.delivered;
  if (last) {
    const claim = jobClaimOf(plan, host, last.namespace);
    await pass.watch([claim.topic]);
    if (last.revision === jobspecHashOf(plan.properties)) {
      const client = host.client.job(last.namespace, plan.properties.nomadName);
      const job = await client.read();
      if (job?.JobModifyIndex === last.jobModifyIndex)
        return { result: await checkHealth(work, state, { client, job, claim }) };
      if (hasRunToEnd(last, job))
        return { result: outcomeOf(work, { ...state, health: finalHealth(state.health) }, claim) };
    }
  }

  const comparison = await compare(plan, state, host, pass);
  const { claim, changes } = comparison;
  const autoRevert = changes.length > 0 ? await findAutoRevert(plan, last, comparison) : undefined;
  if (autoRevert) return { result: outcomeOf(work, { ...state, health: autoRevert }, claim) };
  // Only now is the job's namespace known for certain, since the jobspec may give it.
  await pass.watch([claim.topic]);
  return { write: () => registerAndCheckHealth(work, state, comparison) };
}

async function registerAndCheckHealth(
  work: JobPass,
  state: JobState | undefined,
  comparison: Comparison,
): Promise<Outcome<JobState>> {
  const { plan, pass, save } = work;
  const { client, claim } = comparison;
  const attempts = unresolvedAttempts(state?.attempts, pass.runtime.nowMs());
  const job = await register(work, { ...state, identity: claim.identity, attempts }, comparison);
  const delivered: DeliveredJob = {
    key: claim.identity,
    namespace: job.Namespace,
    createIndex: job.CreateIndex,
    jobModifyIndex: job.JobModifyIndex,
    version: job.Version,
    revision: jobspecHashOf(plan.properties),
    runsOnce: runsOnce(job),
    registeredAtMs: pass.runtime.nowMs(),
  };
  // The attempts stay on record. While the job exists, a create that arrives late fails its index check, but once the
  // job is purged it would succeed.
  const registered = { identity: claim.identity, attempts, delivered };
  await save(registered);
  return checkHealth(work, registered, { client, job, claim });
}

/** Gives the job as it is afterwards. An unchanged one is left alone, since registering it makes an evaluation. */
async function register({ plan, pass, save }: JobPass, state: JobState, comparison: Comparison): Promise<NomadJob> {
  const { client, claim, job, wanted, definition, changes } = comparison;
  const isDue = !job || changes.length > 0;
  const write = async (): Promise<void> => {
    if (isDue) await client.register(withMarks(definition, plan.owner), wanted.submission, job?.JobModifyIndex ?? 0);
  };
  try {
    if (job && isOurs(job, plan.owner, state)) await write();
    else await withRecordedAttempt(pass, { state, claim, save, attempt: { atMs: pass.runtime.nowMs() } }, write);
  } catch (error) {
    throw nomadSays(error, /Enforcing job modify index/) ? targetChanged(claim.description) : error;
  }
  const after = isDue ? await client.read() : job;
  // Someone else's registration may have followed ours at once, and must not be recorded as ours.
  if (!after || (isDue && after.Version > (job ? job.Version + 1 : 0))) throw targetChanged(claim.description);
  return after;
}

async function checkHealth(
  work: JobPass,
  state: JobState,
  { client, job, claim }: { client: JobClient; job: NomadJob; claim: NomadClaim },
): Promise<Outcome<JobState>> {
  const health = work.plan.properties.detach ? undefined : await readHealth(client, job, work.pass.runtime);
  return outcomeOf(work, { ...state, health }, claim);
}

function outcomeOf(
  { plan: { properties }, pass }: JobPass,
  state: JobState,
  { description }: NomadClaim,
): Outcome<JobState> {
  const { health, delivered } = state;
  if (!health || health.state === "Healthy" || properties.detach) return { kind: "done", state };
  if (health.state === "Failed") {
    const problem = `The ${description} is not healthy. ${health.message}`;
    return { kind: "failed", error: new FleetsyncError(health.code, { problem }), state };
  }
  const ageMs = pass.runtime.nowMs() - (delivered?.registeredAtMs ?? 0);
  const afterMs = pollIntervalMs(HEALTH_POLLING, ageMs);
  return {
    kind: "again",
    afterMs,
    waitingFor: `the ${description} (${health.message})`,
    patient: health.patient,
    state,
  };
}
