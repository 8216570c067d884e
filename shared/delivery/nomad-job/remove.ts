import { findNomadHost } from "../../clusters/nomad/host.ts";
import { findRival, mayHold, stillOpen } from "../../clusters/ownership/nomad-claim.ts";
import type { Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { JobClient } from "../../providers/nomad/jobs.ts";
import { isOurs, stakeOf } from "./ownership.ts";
import type { JobPlan, JobState } from "./schema.ts";

const POLL_MS = 500;

/** Also for a tombstone, whose state then says only whether a create may still arrive. */
export async function removeJob(
  plan: JobPlan,
  state: JobState | undefined,
  pass: ResourcePass<JobState>,
): Promise<Outcome<JobState>> {
  const { nomadName, deletionPolicy, purgeOnDelete } = plan.properties;
  const namespace = state?.identity?.split("/")[0];
  const host = deletionPolicy === "Delete" && mayHold(state) && (await findNomadHost(plan.clusterId, pass));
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
    return { kind: "again", afterMs: POLL_MS, waitingFor: `the ${stake.description} to stop` };
  return { kind: "done", state: after ? {} : { identity: stake.identity, attempts: state?.attempts } };
}
