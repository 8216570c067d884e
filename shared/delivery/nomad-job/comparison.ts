// Compares the wanted job with the one in Nomad, by Nomad's own `plan`. Both the reconciler and the dry run use it.

import { createHash } from "node:crypto";
import type { NomadHost } from "../../clusters/host/host.ts";
import type { MarkWriter } from "../../clusters/nomad/mark-variable.ts";
import { hasCode } from "../../common/errors.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { JobClient, NomadJob, Difference, JobStub } from "../../providers/nomad/jobs.ts";
import { countsOf, withScaledCounts } from "./counts.ts";
import { readAutoRevert } from "./health.ts";
import { parseJobspec, parseSubmission, wantedJob, type JobDefinition, type WantedJob } from "./jobspec.ts";
import { observeJob, writerOf, type ObservedJob } from "./ownership.ts";
import type {
  DeliveredJob,
  GroupCount,
  JobHealth,
  JobPlan,
  JobProperties,
  JobState,
  OrderedJobPlan,
  ParsedJob,
} from "./schema.ts";
import { callsFunctions, pack, unpack, withRunningValues } from "./stable-parse.ts";

/**
 * The prefix of fleetsync's keys in a job's Meta: the owner's marks, and a secret sync's restart stamp. They do not
 * count as drift, and each registration keeps them.
 */
const KEPT_PREFIX = "fleetsync.";

/** The job as it is in Nomad, beside the job as it is wanted. */
export interface Comparison extends ObservedJob {
  writer: MarkWriter;
  wanted: WantedJob;
  /** To be kept in the state, so that later passes want the same. */
  parsed: ParsedJob | undefined;
  definition: JobDefinition;
  changes: string[];
}

/** Identifies a jobspec with its variables. It is stored as the delivered job's `revision`. */
export function jobspecHashOf({ jobspec, variables = {} }: JobProperties): string {
  return createHash("sha256")
    .update(JSON.stringify([jobspec, variables]))
    .digest("base64url")
    .slice(0, 22);
}

/** Throws unless the plan's owner may register the job. */
export async function compare(
  plan: OrderedJobPlan,
  state: JobState | undefined,
  host: NomadHost,
  context: ResourceContext,
): Promise<Comparison> {
  const last = state?.delivered;
  const revision = jobspecHashOf(plan.properties);
  const properties = { ...plan.properties, namespace: last?.namespace ?? plan.properties.namespace };
  const parse = async (): Promise<WantedJob> => wantedJob(await parseJobspec(host.client, properties), properties);
  const kept = state?.parsed?.revision === revision ? state.parsed : undefined;
  const wanted = kept ? wantedJob(unpack(kept), properties) : await parse();
  const observed = await observeJob(plan, state, { host, namespace: wanted.namespace });
  const { client, job } = observed;
  const writer = await writerOf(plan, state, observed, context);

  const isNewSpec = last !== undefined && last.revision !== revision;
  const isImpure = callsFunctions(properties);
  if (isImpure && !kept && job && !isNewSpec) {
    wanted.definition = withRunningValues(wanted.definition, (await parse()).definition, job);
  }
  const parsed = kept ?? (isImpure ? pack(revision, wanted.definition) : undefined);

  const recorded = last?.counts ?? (isNewSpec ? await formerCounts(host, client, last, job) : undefined);
  const isLeftOver = job?.Stop && !last;
  const scaled = withScaledCounts(wanted.definition, { job: isLeftOver ? undefined : job, recorded });
  const definition = withKeptMeta(scaled, job);
  const changes = job && !isAsRegistered(plan, last, job) ? await changesTo(client, definition) : [];
  return { ...observed, writer, wanted, parsed, definition, changes };
}

/** Whether nobody has touched the job since this very jobspec was registered. */
function isAsRegistered(plan: JobPlan, last: DeliveredJob | undefined, job: JobStub): boolean {
  return last?.revision === jobspecHashOf(plan.properties) && job.JobModifyIndex === last.jobModifyIndex;
}

/**
 * Stored format 1 has no counts, so they come from the source that Nomad keeps of our last version. Without that, each
 * count that the new jobspec gives is taken to be new.
 */
async function formerCounts(
  host: NomadHost,
  client: JobClient,
  last: DeliveredJob,
  job: NomadJob | undefined,
): Promise<GroupCount[] | undefined> {
  if (!job) return undefined;
  const submission = await client.submission(last.version);
  const former =
    submission &&
    (await parseSubmission(host.client, submission, last.namespace).catch((error: unknown) => {
      if (hasCode(error, "InvalidJobspec") || hasCode(error, "InvalidRequestContent")) return undefined;
      throw error;
    }));
  return former ? countsOf(former) : job.TaskGroups.map(({ Name }) => ({ group: Name }));
}

/**
 * The failure of our last registration, if Nomad's `auto_revert` has since gone back to an older version. That looks
 * like drift, but registering the job again would only fail and be reverted again, at each sweep.
 */
export async function findAutoRevert(
  plan: JobPlan,
  last: DeliveredJob | undefined,
  { client, job }: Comparison,
): Promise<JobHealth | undefined> {
  if (last?.revision !== jobspecHashOf(plan.properties) || job?.CreateIndex !== last.createIndex) return undefined;
  return readAutoRevert(client, last.version);
}

function withKeptMeta(definition: JobDefinition, job: NomadJob | undefined): JobDefinition {
  const kept = Object.entries(job?.Meta ?? {}).filter(([key]) => key.startsWith(KEPT_PREFIX));
  return { ...definition, Meta: { ...definition.Meta, ...Object.fromEntries(kept) } };
}

/** The names of the job's fields, blocks and groups that registering would change. */
async function changesTo(client: JobClient, definition: JobDefinition): Promise<string[]> {
  const { Type, Fields, Objects, TaskGroups } = await client.plan(definition);
  if (Type === "None") return [];
  const groups = (TaskGroups ?? []).map((group) => ({ ...group, Name: `group ${group.Name}` }));
  const edited = editedAmong(Fields, Objects, groups);
  return edited.length > 0 ? [...new Set(edited.filter(isRealChange).map(({ Name }) => Name))] : ["job"];
}

function editedAmong(...lists: Difference["Fields"][]): Difference[] {
  return lists.flatMap((list) => list ?? []).filter(({ Type }) => Type !== "None");
}

/** Nomad's plan calls every `scaling` block edited, with no field to show for it, since the stored one has an id. */
function isRealChange({ Type, Name, Fields, Objects, Tasks }: Difference): boolean {
  const inside = editedAmong(Fields, Objects, Tasks);
  return Type !== "Edited" || (inside.length > 0 ? inside.some(isRealChange) : Name !== "Scaling");
}
