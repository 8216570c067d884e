import type { NomadHost } from "../../clusters/host/host.ts";
import { liveOwner, notOwned, ownedByAnother } from "../../clusters/ownership/claim.ts";
import type { Owner } from "../../clusters/ownership/marks.ts";
import { requireNoOtherOwner, wordingOf, type NomadClaim } from "../../clusters/ownership/nomad-claim.ts";
import { sameText } from "../../common/resource-id.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { NomadJob } from "../../providers/nomad/jobs.ts";
import type { JobDefinition } from "./jobspec.ts";
import type { JobPlan, JobState } from "./schema.ts";

// These keys are stored in users' jobs, so they are part of the stored format.
const OWNER_KEY = "fleetsync.owner";
const OWNER_UID_KEY = "fleetsync.owner-uid";

export function jobClaimOf(
  { owner, properties: { nomadName } }: JobPlan,
  host: NomadHost,
  namespace: string,
): NomadClaim {
  return {
    ownerUid: owner.uid,
    description: `job '${nomadName}' in the namespace '${namespace}' of the cluster '${host.name}'`,
    topic: `nomad:${host.id}/job/${namespace}/${nomadName}`,
    identity: `${namespace}/${nomadName}`,
  };
}

/**
 * A job that was adopted, or registered again by hand, lacks our marks, and is recognised by its
 * `CreateIndex`.
 */
export function isOurs(job: NomadJob, owner: Owner, state: JobState | undefined): boolean {
  return job.CreateIndex === state?.delivered?.createIndex || job.Meta?.[OWNER_UID_KEY] === owner.uid;
}

/** Throws unless the plan's owner may register the job. Resolves to whether that adopts it. */
export async function checkJobOwnership(
  { owner, properties }: JobPlan,
  { job, state, claim }: { job: NomadJob | undefined; state: JobState | undefined; claim: NomadClaim },
  context: ResourceContext,
): Promise<boolean> {
  if (job && isOurs(job, owner, state)) return false;
  const marks = { id: job?.Meta?.[OWNER_KEY], uid: job?.Meta?.[OWNER_UID_KEY] };
  const marked = await liveOwner(marks, context);
  if (marked) throw ownedByAnother(wordingOf(claim), marked.id);
  await requireNoOtherOwner(claim, context);
  // A delete leaves the stopped job in Nomad, which must not stand in the way of the next resource.
  if (!job || sameText(marks.id, owner.id) || (marks.id && job.Stop)) return false;
  if (properties.adopt) return true;
  throw notOwned(wordingOf(claim));
}

/** A change of Meta replaces every allocation, so these marks go only on a job that has none running. */
export function withMetaMarks(definition: JobDefinition, job: NomadJob | undefined, owner: Owner): JobDefinition {
  if (job && !job.Stop) return definition;
  return { ...definition, Meta: { ...definition.Meta, [OWNER_KEY]: owner.id, [OWNER_UID_KEY]: owner.uid } };
}
