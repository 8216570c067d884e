import { createHash } from "node:crypto";
import { sameText, tryResourceId } from "../../../engine/resource-id.ts";
import type { Job, JobClient, JobDifference } from "../../../providers/nomad/jobs.ts";
import type { NomadHost } from "../../clusters/hosts.ts";
import type { ResourceContext } from "../../define.ts";
import type { Owner } from "../../secrets/target.ts";
import { notOwned, ownedByAnother, requireNoRival, type Stake } from "../holding.ts";
import type { JobDefinition, WantedJob } from "./jobspec.ts";
import type { JobPlan, JobProperties, JobState } from "./schema.ts";

// These keys are stored in users' jobs, so they are part of the stored format.
const OWNER_KEY = "fleetsync.owner";
const OWNER_UID_KEY = "fleetsync.owner-uid";
/** Also a secret sync's `fleetsync.restarted`. No such key is drift, and each survives a registration. */
const KEPT_PREFIX = "fleetsync.";

export function revisionOf({ jobspec, variables = {} }: JobProperties): string {
  return createHash("sha256")
    .update(JSON.stringify([jobspec, variables]))
    .digest("base64url")
    .slice(0, 22);
}

export function stakeOf({ owner, properties: { nomadName } }: JobPlan, host: NomadHost, namespace: string): Stake {
  return {
    ownerUid: owner.uid,
    description: `job '${nomadName}' in the namespace '${namespace}' of the cluster '${host.name}'`,
    topic: `nomad:${host.id}/job/${namespace}/${nomadName}`,
    identity: `${namespace}/${nomadName}`,
  };
}

/** One that was adopted as it was, or registered again by hand, has no mark of ours and is known by its index. */
export function isOurs(job: Job, owner: Owner, state: JobState | undefined): boolean {
  return job.CreateIndex === state?.delivered?.createIndex || job.Meta?.[OWNER_UID_KEY] === owner.uid;
}

/** Throws unless the plan's owner may register the job. Resolves to whether that adopts it. */
export async function checkHold(
  { owner, properties }: JobPlan,
  { job, state, stake }: { job: Job | undefined; state: JobState | undefined; stake: Stake },
  context: ResourceContext,
): Promise<boolean> {
  if (job && isOurs(job, owner, state)) return false;
  const markedId = job?.Meta?.[OWNER_KEY] ?? "";
  const marked = tryResourceId(markedId) && (await context.get(markedId));
  if (marked && marked.uid === job?.Meta?.[OWNER_UID_KEY]) throw ownedByAnother(stake.description, marked.id);
  await requireNoRival(stake, context);
  // A delete leaves the stopped job in Nomad, which must not stand in the way of the next resource.
  if (!job || sameText(markedId, owner.id) || (markedId && job.Stop)) return false;
  if (properties.adopt) return true;
  throw notOwned(stake.description);
}

/**
 * The wanted job with what others rightly change in the present one: fleetsync's keys, and a count that an autoscaler
 * moves, unless a new jobspec gives one.
 */
export function overlay({ definition }: WantedJob, job: Job | undefined, isNewSpec: boolean): JobDefinition {
  const kept = Object.entries(job?.Meta ?? {}).filter(([key]) => key.startsWith(KEPT_PREFIX));
  const TaskGroups = definition.TaskGroups?.map((group) => {
    const present = job?.TaskGroups.find(({ Name }) => Name === group.Name);
    const keepsCount = present && !job?.Stop && group.Scaling && !(isNewSpec && typeof group.Count === "number");
    return keepsCount ? { ...group, Count: present.Count } : group;
  });
  return { ...definition, Meta: { ...definition.Meta, ...Object.fromEntries(kept) }, TaskGroups };
}

/** A change of Meta restarts every task, so the marks go on only with a registration that is due anyway. */
export function withMarks(definition: JobDefinition, owner: Owner): JobDefinition {
  return { ...definition, Meta: { ...definition.Meta, [OWNER_KEY]: owner.id, [OWNER_UID_KEY]: owner.uid } };
}

/** The names of the job's fields, blocks and groups that registering would change. */
export async function changesTo(client: JobClient, definition: JobDefinition): Promise<string[]> {
  const difference: JobDifference = await client.plan(definition);
  if (difference.Type === "None") return [];
  const named = (parts: JobDifference["Fields"], prefix = ""): string[] =>
    (parts ?? []).filter(({ Type }) => Type !== "None").map(({ Name }) => prefix + Name);
  const names = [...named(difference.Fields), ...named(difference.Objects), ...named(difference.TaskGroups, "group ")];
  return names.length > 0 ? [...new Set(names)] : ["job"];
}
