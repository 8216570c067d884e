import { FleetsyncError } from "../../../common/errors.ts";
import type { Outcome, PlannedChange, Resource, Survey } from "../../../engine/resource-type.ts";
import { nomadSays } from "../../../providers/nomad/errors.ts";
import { JobClient, type Job, type JobStub } from "../../../providers/nomad/jobs.ts";
import type { NomadHost } from "../../clusters/hosts.ts";
import type { ResourceContext, ResourcePass } from "../../define.ts";
import { targetChanged } from "../../secrets/target.ts";
import { surveyByListing } from "../child.ts";
import { announced, findRival, stillOpen, type Stake } from "../holding.ts";
import { findNomadHost, openNomadHost } from "../host.ts";
import { changesTo, checkHold, isOurs, overlay, revisionOf, stakeOf, withMarks } from "./comparison.ts";
import { deploymentFailure, latestDeployment, readHealth, readReversal, runsOnce } from "./health.ts";
import { wantedJob, type JobDefinition, type WantedJob } from "./jobspec.ts";
import type { DeliveredJob, JobHealth, JobPlan, JobState } from "./schema.ts";

const FIRST_POLL_MS = 500;
const LONGEST_POLL_MS = 15_000;

type Pass = ResourcePass<JobState>;

/** The job as it is in Nomad, beside the job as it is wanted. */
interface Comparison {
  client: JobClient;
  stake: Stake;
  wanted: WantedJob;
  job: Job | undefined;
  adopting: boolean;
  definition: JobDefinition;
  changes: string[];
}

/** One pass for any resource that keeps a job: registers it if it differs, and follows it until it is healthy. */
export async function reconcileJob(plan: JobPlan, state: JobState | undefined, pass: Pass): Promise<Outcome<JobState>> {
  await pass.watch([plan.clusterId]);
  const host = await openNomadHost(plan.clusterId, pass);
  const last = state?.delivered;
  if (last) {
    const stake = stakeOf(plan, host, last.namespace);
    await pass.watch([stake.topic]);
    const client = new JobClient(host.client, last.namespace, plan.properties.nomadName);
    const job = last.revision === revisionOf(plan.properties) ? await client.read() : null;
    if (job?.JobModifyIndex === last.jobModifyIndex) return follow(plan, state, { client, job, stake });
    if (job !== null && isSpent(last, job)) return conclude(plan, { ...state, health: lastWord(state.health) }, stake);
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

async function compare(
  plan: JobPlan,
  state: JobState | undefined,
  host: NomadHost,
  context: ResourceContext,
): Promise<Comparison> {
  const last = state?.delivered;
  const wanted = await wantedJob(host.client, {
    ...plan.properties,
    namespace: last?.namespace ?? plan.properties.namespace,
  });
  const client = new JobClient(host.client, wanted.namespace, wanted.id);
  const stake = stakeOf(plan, host, wanted.namespace);
  const job = await client.read();
  const adopting = await checkHold(plan, { job, state, stake }, context);
  const definition = overlay(wanted, job, last?.revision !== revisionOf(plan.properties));
  const changes = job ? await changesTo(client, definition) : [];
  return { client, stake, wanted, job, adopting, definition, changes };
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

/** Nomad clears an ended batch job away after a while. Neither that nor a stop is a reason to run it again. */
function isSpent(last: DeliveredJob, job: Pick<Job, "Stop"> | undefined): boolean {
  return last.runsOnce && (!job || job.Stop);
}

function lastWord(health: JobHealth | undefined): JobHealth | undefined {
  if (health?.state !== "Progressing") return health;
  return { state: "Failed", code: "JobStopped", message: "It was stopped or purged before it was seen to end." };
}

/** With `auto_revert` Nomad goes back to an older version. To repair that as drift would fail again at each sweep. */
async function findReversal(
  plan: JobPlan,
  last: DeliveredJob | undefined,
  { client, job }: Comparison,
): Promise<JobHealth | undefined> {
  if (last?.revision !== revisionOf(plan.properties) || job?.CreateIndex !== last.createIndex) return undefined;
  return readReversal(client, last.version);
}

async function follow(
  plan: JobPlan,
  state: JobState,
  { client, job, stake }: { client: JobClient; job: Job; stake: Stake },
): Promise<Outcome<JobState>> {
  return conclude(
    plan,
    { ...state, health: plan.properties.detach ? undefined : await readHealth(client, job) },
    stake,
  );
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

/** How the job is doing at this moment, also for a plan with `detach`. */
export async function jobHealth(
  plan: JobPlan,
  state: JobState | undefined,
  context: ResourceContext,
): Promise<JobHealth> {
  const last = state?.delivered;
  if (last?.revision !== revisionOf(plan.properties))
    return { state: "Progressing", message: "It is not registered yet." };
  const host = await openNomadHost(plan.clusterId, context);
  const client = new JobClient(host.client, last.namespace, plan.properties.nomadName);
  const job = await client.read();
  if (isSpent(last, job)) return lastWord(state?.health) ?? { state: "Healthy", message: "It has ended." };
  if (!job) return { state: "Failed", code: "JobStopped", message: "It has been purged." };
  // After a revert, the present version is healthy and is not ours.
  const ours = job.Version === last.version ? undefined : latestDeployment(await client.deployments(), last.version);
  return ours?.Status === "failed" ? deploymentFailure(ours, await client.allocations()) : readHealth(client, job);
}

/** Also for a tombstone, whose state then says only whether a create may still arrive. */
export async function removeJob(plan: JobPlan, state: JobState | undefined, pass: Pass): Promise<Outcome<JobState>> {
  const { nomadName, deletionPolicy, purgeOnDelete } = plan.properties;
  const namespace = state?.identity?.split("/")[0];
  const host = deletionPolicy === "Delete" && mayHaveJob(state) && (await findNomadHost(plan.clusterId, pass));
  if (!host || !namespace) return { kind: "done", state: {} };
  const lookedAtMs = Date.now();
  const stake = stakeOf(plan, host, namespace);
  const client = new JobClient(host.client, namespace, nomadName);
  const job = await client.read();
  if (!job || !isOurs(job, plan.owner, state) || (await findRival(stake, pass))) {
    return { kind: "done", state: { identity: stake.identity, attempts: stillOpen(state?.attempts, lookedAtMs) } };
  }
  if (purgeOnDelete || !job.Stop) {
    await pass.confirm();
    await client.stop({ purge: purgeOnDelete });
  }
  // Its namespace cannot be deleted until Nomad calls the job dead.
  const after = await client.read();
  if (after && after.Status !== "dead")
    return { kind: "again", afterMs: FIRST_POLL_MS, waitingFor: `the ${stake.description} to stop` };
  return { kind: "done", state: after ? {} : { identity: stake.identity, attempts: state?.attempts } };
}

function mayHaveJob(state: JobState | undefined): boolean {
  return Boolean(state?.delivered ?? state?.attempts?.length);
}

/** For resources on one cluster. */
export function surveyJobs<R extends Resource<unknown, JobState>>(
  resources: readonly R[],
  context: ResourceContext,
  planOf: (resource: R) => JobPlan,
): Promise<Survey<R>> {
  const relevant = resources.filter(({ deleting, state }) => !deleting || mayHaveJob(state));
  const clusterId = relevant[0] && planOf(relevant[0]).clusterId;
  return surveyByListing(relevant, { clusterId, context }, async ({ client }) => {
    const stubs = await client.list<JobStub>({ what: "list its jobs", path: "/v1/jobs", query: { namespace: "*" } });
    const listed = new Map(stubs.map((stub) => [`${stub.Namespace}/${stub.ID}`, stub]));
    return (resource) => {
      const last = resource.state?.delivered;
      if (resource.deleting || last?.revision !== revisionOf(planOf(resource).properties)) return true;
      const stub = listed.get(last.key);
      return stub?.JobModifyIndex !== last.jobModifyIndex && !isSpent(last, stub);
    };
  });
}

export async function whatIfJob(
  plan: JobPlan,
  state: JobState | undefined,
  context: ResourceContext,
): Promise<PlannedChange[]> {
  const comparison = await compare(plan, state, await openNomadHost(plan.clusterId, context), context);
  const { client, stake, job, adopting, definition, changes: keys } = comparison;
  const target = stake.description;
  const last = state?.delivered;
  if (last?.revision === revisionOf(plan.properties) && isSpent(last, job)) return [];
  // Planning a new job shows whether Nomad would take it.
  if (!job) return client.plan(definition).then(() => [{ target, action: "Create" }]);
  if (adopting) return [{ target, action: "Adopt", keys }];
  return keys.length === 0 || (await findReversal(plan, last, comparison)) ? [] : [{ target, action: "Change", keys }];
}
