import { findNomadHost } from "../../clusters/nomad/host.ts";
import { findOtherOwner, mayOwnObject, unresolvedAttempts } from "../../clusters/ownership/nomad-claim.ts";
import type { Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { isOurs, jobClaimOf } from "./ownership.ts";
import type { JobPlan, JobState } from "./schema.ts";

const POLL_MS = 500;

/**
 * Stops or purges the job, if it is this resource's. It also runs for a tombstone, whose state holds only the creates
 * that may still arrive.
 */
export async function removeJob(
  plan: JobPlan,
  state: JobState | undefined,
  pass: ResourcePass<JobState>,
): Promise<Outcome<JobState>> {
  const { nomadName, deletionPolicy, purgeOnDelete } = plan.properties;
  const namespace = state?.identity?.split("/")[0];
  const host = deletionPolicy === "Delete" && mayOwnObject(state) && (await findNomadHost(plan.clusterId, pass));
  if (!host || !namespace) return { kind: "done", state: {} };
  const lookedAtMs = pass.runtime.nowMs();
  const claim = jobClaimOf(plan, host, namespace);
  const client = host.client.job(namespace, nomadName);
  const wasOurs = await pass.apply({
    watch: [],
    async read() {
      const job = await client.read();
      if (!job || !isOurs(job, plan.owner, state) || (await findOtherOwner(claim, pass))) return { result: false };
      if (job.Stop && !purgeOnDelete) return { result: true };
      return { write: () => client.stop({ purge: purgeOnDelete }).then(() => true) };
    },
  });
  if (!wasOurs)
    return {
      kind: "done",
      state: { identity: claim.identity, attempts: unresolvedAttempts(state?.attempts, lookedAtMs) },
    };
  // The delete waits until Nomad calls the job dead, because its namespace cannot be deleted before then.
  const after = await client.read();
  if (after && after.Status !== "dead")
    return { kind: "again", afterMs: POLL_MS, waitingFor: `the ${claim.description} to stop` };
  return { kind: "done", state: after ? {} : { identity: claim.identity, attempts: state?.attempts } };
}
