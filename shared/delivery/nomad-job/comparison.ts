// Compares the wanted job with the one in Nomad, by Nomad's own `plan`. Both the reconciler and the dry run use it.

import { createHash } from "node:crypto";
import type { NomadHost } from "../../clusters/host/host.ts";
import type { NomadClaim } from "../../clusters/ownership/nomad-claim.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { JobClient, type NomadJob, type JobDifference } from "../../providers/nomad/jobs.ts";
import { readAutoRevert } from "./health.ts";
import { wantedJob, type JobDefinition, type WantedJob } from "./jobspec.ts";
import { checkJobOwnership, jobClaimOf } from "./ownership.ts";
import type { DeliveredJob, JobHealth, JobPlan, JobProperties, JobState } from "./schema.ts";

/**
 * The prefix of fleetsync's keys in a job's Meta: the owner's marks, and a secret sync's restart stamp. They do not
 * count as drift, and each registration keeps them.
 */
const KEPT_PREFIX = "fleetsync.";

/** The job as it is in Nomad, beside the job as it is wanted. */
export interface Comparison {
  client: JobClient;
  claim: NomadClaim;
  wanted: WantedJob;
  job: NomadJob | undefined;
  adopting: boolean;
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
  const client = host.client.job(wanted.namespace, wanted.id);
  const claim = jobClaimOf(plan, host, wanted.namespace);
  const job = await client.read();
  const adopting = await checkJobOwnership(plan, { job, state, claim }, context);
  const definition = overlay(wanted, job, last?.revision !== jobspecHashOf(plan.properties));
  const changes = job ? await changesTo(client, definition) : [];
  return { client, claim, wanted, job, adopting, definition, changes };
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

/**
 * The wanted job, plus what others may change in the live one: fleetsync's Meta keys, and the count of a group with a
 * scaling policy, unless a new jobspec gives a count.
 */
function overlay({ definition }: WantedJob, job: NomadJob | undefined, isNewSpec: boolean): JobDefinition {
  const kept = Object.entries(job?.Meta ?? {}).filter(([key]) => key.startsWith(KEPT_PREFIX));
  const TaskGroups = definition.TaskGroups?.map((group) => {
    const present = job?.TaskGroups.find(({ Name }) => Name === group.Name);
    const keepsCount = present && !job?.Stop && group.Scaling && !(isNewSpec && typeof group.Count === "number");
    return keepsCount ? { ...group, Count: present.Count } : group;
  });
  return { ...definition, Meta: { ...definition.Meta, ...Object.fromEntries(kept) }, TaskGroups };
}

/** The names of the job's fields, blocks and groups that registering would change. */
async function changesTo(client: JobClient, definition: JobDefinition): Promise<string[]> {
  const difference: JobDifference = await client.plan(definition);
  if (difference.Type === "None") return [];
  const named = (parts: JobDifference["Fields"], prefix = ""): string[] =>
    (parts ?? []).filter(({ Type }) => Type !== "None").map(({ Name }) => prefix + Name);
  const names = [...named(difference.Fields), ...named(difference.Objects), ...named(difference.TaskGroups, "group ")];
  return names.length > 0 ? [...new Set(names)] : ["job"];
}
