// The rules of `clusters/ownership`, applied to a Nomad job. Its mark is in a Variable beside it. A job that fleetsync
// starts also gets marks in its Meta, which show whose it is from the first moment, and which then never change.

import type { NomadHost } from "../../clusters/host/host.ts";
import { MarkVariable, type MarkWriter } from "../../clusters/nomad/mark-variable.ts";
import {
  checkAccess,
  markFor,
  mayRemove,
  ownershipOf,
  type FoundObject,
  type WantedObject,
} from "../../clusters/ownership/access.ts";
import type { Ownership } from "../../clusters/ownership/judge.ts";
import { requireNoOtherOwner, wordingOf, type NomadClaim } from "../../clusters/ownership/nomad-claim.ts";
import { genuineMark, type ObjectPlace } from "../../clusters/ownership/signed-mark.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { JobClient, NomadJob } from "../../providers/nomad/jobs.ts";
import type { JobDefinition } from "./jobspec.ts";
import type { JobPlan, JobState, OrderedJobPlan } from "./schema.ts";

// These keys are stored in users' jobs, so they are part of the stored format.
const OWNER_KEY = "fleetsync.owner";
const OWNER_UID_KEY = "fleetsync.owner-uid";
const MARK_KEY = "fleetsync.mark";

/** A job and its mark, as they were read. */
export interface ObservedJob {
  client: JobClient;
  claim: NomadClaim;
  job: NomadJob | undefined;
  variable: MarkVariable;
}

export async function observeJob(
  plan: JobPlan,
  state: JobState | undefined,
  { host, namespace }: { host: NomadHost; namespace: string },
): Promise<ObservedJob> {
  const client = host.client.job(namespace, plan.properties.nomadName);
  const job = await client.read();
  const variable = await MarkVariable.read(host, markLocationOf(plan, namespace), state?.mark);
  return { client, claim: jobClaimOf(plan, host, namespace), job, variable };
}

/** Known once the resource has tried to register its job. */
export function namespaceIn(state: JobState | undefined): string | undefined {
  return state?.identity?.split("/")[0];
}

export function markLocationOf({ properties }: JobPlan, namespace: string): Pick<ObjectPlace, "namespace" | "name"> {
  return { namespace, name: `job/${properties.nomadName}` };
}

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

/** Throws unless the plan's owner may register the job. */
export async function writerOf(
  plan: OrderedJobPlan,
  state: JobState | undefined,
  observed: ObservedJob,
  context: ResourceContext,
): Promise<MarkWriter> {
  const { owner, order, properties } = plan;
  const wanted = wantedBy(plan, state, observed);
  const found = foundIn(observed);
  // If our attempt has made the job, other resources' attempts are not checked. Otherwise two that each had one on
  // record would back off from each other for ever.
  const recordedOwner = async (): Promise<undefined> =>
    void (found?.labelled.uid === owner.uid || (await requireNoOtherOwner(observed.claim, context)));
  const request = { ...wanted, ...wordingOf(observed.claim), order, adopt: properties.adopt, recordedOwner };
  const isFree = found && (await isLeftOver(wanted, found, observed, context));
  const access = await checkAccess({ ...request, yieldedAt: state?.yieldedAt }, isFree ? undefined : found, context);
  return { owner, order, access };
}

/** Gives nothing unless the job, or the mark of one that has gone, is the plan's owner's. */
export async function ownershipToRemove(
  plan: JobPlan,
  state: JobState | undefined,
  observed: ObservedJob,
  context: ResourceContext,
): Promise<Ownership | undefined> {
  const found = foundIn(observed);
  // It stays the other installation's, even if that has since taken its mark away.
  if (!found || state?.yieldedAt !== undefined) return undefined;
  const ownership = await ownershipOf(wantedBy(plan, state, observed), found, context);
  return isOurs(ownership) ? ownership : undefined;
}

export function isOurs(ownership: Ownership | undefined): boolean {
  return ownership !== undefined && mayRemove(ownership, { isNamedBySpec: true });
}

/** A change of Meta replaces every allocation, so these marks go only on a job that has none running. */
export async function withMetaMarks(
  definition: JobDefinition,
  { job, variable: { place } }: ObservedJob,
  { owner, order, access: { claimedAtMs } }: MarkWriter,
  context: ResourceContext,
): Promise<JobDefinition> {
  if (job && !job.Stop) return definition;
  const mark = await markFor({ owner, order, place }, { claimedAtMs }, context);
  return {
    ...definition,
    Meta: { ...definition.Meta, [OWNER_KEY]: owner.id, [OWNER_UID_KEY]: owner.uid, [MARK_KEY]: mark },
  };
}

/** A job keeps this for as long as it is the same job. */
export function uidOf(job: NomadJob): string {
  return String(job.CreateIndex);
}

function wantedBy({ owner }: JobPlan, state: JobState | undefined, { variable, claim }: ObservedJob): WantedObject {
  const last = state?.delivered;
  const record = last && { objectUid: String(last.createIndex), claimedAtMs: state.mark?.claimedAtMs };
  return { owner, place: variable.place, topic: claim.topic, record };
}

function foundIn({ job, variable }: ObservedJob): FoundObject | undefined {
  const beside = variable.describe(job && uidOf(job));
  if (beside || !job) return beside;
  const { [OWNER_KEY]: id, [OWNER_UID_KEY]: uid, [MARK_KEY]: mark } = job.Meta ?? {};
  return { uid: uidOf(job), labelled: { id, uid }, mark };
}

/** A delete leaves the stopped job in Nomad, and a forced one its mark. Neither stands in the next resource's way. */
async function isLeftOver(
  wanted: WantedObject,
  found: FoundObject,
  { job, variable }: ObservedJob,
  context: ResourceContext,
): Promise<boolean> {
  if ((job && !job.Stop) || !found.labelled.id) return false;
  const { namespace, name } = genuineMark(found.mark) ?? wanted.place;
  const isCopy = namespace !== wanted.place.namespace || name !== wanted.place.name;
  const { kind } = await ownershipOf(wanted, found, context);
  // Another installation that still wants the job has its mark beside it.
  const isGivenUp = kind === "anotherInstallation" && !variable.describe(found.uid);
  return !isCopy && (kind === "someoneElses" || isGivenUp);
}
