import { openNomadHost } from "../../clusters/nomad/host.ts";
import { AdoptedAway, checkOrder, mayBeAhead } from "../../clusters/ownership/access.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { withRecordedAttempt, unresolvedAttempts, type NomadClaim } from "../../clusters/ownership/nomad-claim.ts";
import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import type { Decision, Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { nomadSays } from "../../providers/nomad/errors.ts";
import type { NomadJob, JobClient } from "../../providers/nomad/jobs.ts";
import { pollIntervalMs, type Polling } from "../../runtime/backoff.ts";
import { compare, findAutoRevert, jobspecHashOf, type Comparison } from "./comparison.ts";
import { countsOf } from "./counts.ts";
import { hasRunToEnd, finalHealth, readHealth, runsOnce } from "./health.ts";
import { isOurs, jobClaimOf, observeJob, uidOf, withMetaMarks, writerOf, type ObservedJob } from "./ownership.ts";
import type { DeliveredJob, JobState, OrderedJobPlan } from "./schema.ts";

const HEALTH_POLLING: Polling = { share: 0.1, shortestMs: 500, longestMs: 15_000 };

type Pass = ResourcePass<JobState>;

/** One pass over one job. */
interface JobPass {
  plan: OrderedJobPlan;
  pass: Pass;
  save: (state: JobState) => Promise<void>;
}

/**
 * One pass for any resource that keeps a job: registers it if it differs, and follows it until it is healthy. A failure
 * too has the state as it was last saved, so that a caller with further state of its own can build on it.
 */
export async function reconcileJob(
  plan: OrderedJobPlan,
  state: JobState | undefined,
  pass: Pass,
): Promise<Outcome<JobState>> {
  let saved = state;
  const save = async (next: JobState): Promise<void> => {
    await pass.save({ state: next });
    saved = next;
  };
  try {
    return await pass.apply({ watch: [plan.clusterId], read: () => decide({ plan, pass, save }, state) });
  } catch (error) {
    if (error instanceof AdoptedAway) saved = { ...saved, yieldedAt: error.position };
    return { kind: "failed", error: asFleetsyncError(error), state: saved };
  }
}

async function decide(work: JobPass, state: JobState | undefined): Promise<Decision<Outcome<JobState>>> {
  const { plan, pass } = work;
  const host = await openNomadHost(plan.clusterId, pass);
  const last = state?.delivered;
  if (last) {
    await pass.watch([jobClaimOf(plan, host, last.namespace).topic]);
    if (last.revision === jobspecHashOf(plan.properties)) {
      const observed = await observeJob(plan, state, { host, namespace: last.namespace });
      const isAsRegistered = observed.job?.JobModifyIndex === last.jobModifyIndex && last.counts;
      if (isAsRegistered || hasRunToEnd(last, observed.job)) return keepAsItIs(work, state, last, observed);
    }
  }

  const comparison = await compare(plan, state, host, pass);
  const { claim, changes, writer } = comparison;
  const mayBeReverted = changes.length > 0 && !mayBeAhead(writer.access.ownership, plan.order);
  const autoRevert = mayBeReverted ? await findAutoRevert(plan, last, comparison) : undefined;
  if (autoRevert) return { result: outcomeOf(work, { ...state, health: autoRevert }, claim) };
  // Only now is the job's namespace known for certain, since the jobspec may give it.
  await pass.watch([claim.topic]);
  return { write: () => registerAndCheckHealth(work, state, comparison) };
}

/** For a job that needs no registration. Its mark may still need a write. */
async function keepAsItIs(
  work: JobPass,
  state: JobState,
  last: DeliveredJob,
  observed: ObservedJob,
): Promise<Decision<Outcome<JobState>>> {
  const { plan, pass } = work;
  const { client, claim, variable } = observed;
  // A batch job that has been cleared away may have a successor that is not ours.
  const job = observed.job?.CreateIndex === last.createIndex ? observed.job : undefined;
  const judge = async (now: JobState): Promise<Outcome<JobState>> =>
    job?.JobModifyIndex === last.jobModifyIndex
      ? checkHealth(work, now, { client, job, claim })
      : outcomeOf(work, { ...now, health: finalHealth(now.health) }, claim);
  if (variable.isAsRecorded(state, plan.order)) return { result: await judge(state) };

  const writer = await writerOf(plan, state, { ...observed, job }, pass);
  return {
    async write() {
      checkOrder(writer.access.ownership, plan.order, claim.description);
      await variable.write(writer, String(last.createIndex), pass);
      return judge({ ...state, mark: variable.recordFor(writer), yieldedAt: undefined });
    },
  };
}

async function registerAndCheckHealth(
  work: JobPass,
  state: JobState | undefined,
  comparison: Comparison,
): Promise<Outcome<JobState>> {
  const { plan, pass, save } = work;
  const { client, claim, parsed, wanted, variable, writer } = comparison;
  checkOrder(writer.access.ownership, plan.order, claim.description);
  const attempts = unresolvedAttempts(state?.attempts, pass.runtime.nowMs());
  const { job, ours } = await register(work, { ...state, identity: claim.identity, attempts }, comparison);
  const delivered: DeliveredJob = {
    key: claim.identity,
    namespace: job.Namespace,
    createIndex: job.CreateIndex,
    ...ours,
    revision: jobspecHashOf(plan.properties),
    runsOnce: runsOnce(job),
    registeredAtMs: pass.runtime.nowMs(),
    counts: countsOf(wanted.definition, job),
  };
  // The attempts stay on record. While the job exists, a create that arrives late fails its index check, but once the
  // job is purged it would succeed.
  const mark = variable.recordFor(writer);
  const registered = {
    ...state,
    identity: claim.identity,
    attempts,
    delivered,
    parsed,
    mark,
    health: undefined,
    yieldedAt: undefined,
  };
  await save(registered);
  // Someone else's registration has followed ours at once. The next pass judges it as it would any drift.
  if (job.JobModifyIndex !== ours.jobModifyIndex) throw targetChanged(claim.description);
  return checkHealth(work, registered, { client, job, claim });
}

interface Registration {
  /** As it is afterwards. */
  job: NomadJob;
  /** The version that is as we want it. */
  ours: Pick<DeliveredJob, "jobModifyIndex" | "version">;
}

/** An unchanged job is left alone, since registering it makes an evaluation. */
async function register({ pass, save }: JobPass, before: JobState, comparison: Comparison): Promise<Registration> {
  const { client, claim, job, variable, writer, wanted, parsed, definition, changes } = comparison;
  const state = { ...before, parsed };
  const isDue = !job || changes.length > 0;
  async function write(): Promise<number | undefined> {
    if (job && (isDue || variable.isDue(writer, uidOf(job)))) await variable.write(writer, uidOf(job), pass);
    if (!isDue) return undefined;
    const marked = await withMetaMarks(definition, comparison, writer, pass);
    return client.register(marked, wanted.submission, job?.JobModifyIndex ?? 0);
  }
  let writtenAt: number | undefined;
  try {
    if (job && isOurs(writer.access.ownership)) {
      // Should the reply be lost, the next pass must want the same random values, or it would register the job again.
      if (isDue && parsed && parsed !== before.parsed) await save(state);
      writtenAt = await write();
    } else {
      writtenAt = await withRecordedAttempt(
        pass,
        { state, claim, save, attempt: { atMs: pass.runtime.nowMs() } },
        write,
      );
    }
  } catch (error) {
    throw nomadSays(error, /Enforcing job modify index/) ? targetChanged(claim.description) : error;
  }
  const after = isDue ? await client.read() : job;
  if (!after || after.CreateIndex > (writtenAt ?? Infinity)) throw targetChanged(claim.description);
  if (!job) await variable.write(writer, uidOf(after), pass);
  if (writtenAt === undefined || [writtenAt, job?.JobModifyIndex].includes(after.JobModifyIndex)) {
    return { job: after, ours: { jobModifyIndex: after.JobModifyIndex, version: after.Version } };
  }
  return { job: after, ours: { jobModifyIndex: writtenAt, version: job ? job.Version + 1 : 0 } };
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
