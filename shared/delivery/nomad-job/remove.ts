import { findNomadHost } from "../../clusters/nomad/host.ts";
import { checkOrder } from "../../clusters/ownership/access.ts";
import { findOtherOwner, mayOwnObject, unresolvedAttempts } from "../../clusters/ownership/nomad-claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import type { Decision, Outcome } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { namespaceIn, observeJob, ownershipToRemove, type ObservedJob } from "./ownership.ts";
import type { JobPlan, JobState } from "./schema.ts";

const POLL_MS = 500;

/**
 * Stops or purges the job, if it is this resource's, and takes its mark away. With an `order`, it does neither while the
 * job is ahead of the store. It also runs for a tombstone, whose state holds only where the job was, and the creates
 * that may still arrive.
 */
export async function removeJob(
  plan: JobPlan,
  state: JobState | undefined,
  pass: ResourcePass<JobState>,
  order?: WriteOrder,
): Promise<Outcome<JobState>> {
  const { deletionPolicy, purgeOnDelete } = plan.properties;
  const namespace = namespaceIn(state);
  const host = namespace && (await findNomadHost(plan.clusterId, pass));
  if (!host || !namespace) return { kind: "done", state: {} };

  const lookedAtMs = pass.runtime.nowMs();
  const { identity, attempts, yieldedAt } = state ?? {};
  const kept = { identity, claimedAtMs: state?.mark?.claimedAtMs ?? state?.claimedAtMs };
  const mayStop = deletionPolicy === "Delete" && mayOwnObject(state);
  /** Gives the job if it was ours to stop. */
  const read = async (): Promise<Decision<ObservedJob | undefined>> => {
    const observed = await observeJob(plan, state, { host, namespace });
    const { client, claim, job, variable } = observed;
    const ownership = await ownershipToRemove(plan, state, observed, pass);
    const isOursToStop = mayStop && job && ownership && !(await findOtherOwner(claim, pass));
    const mustStop = isOursToStop && (purgeOnDelete || !job.Stop);
    const result = isOursToStop ? observed : undefined;
    if (!mustStop && !variable.isRemovableBy(plan.owner)) return { result };
    return {
      async write() {
        if (order) checkOrder(ownership, order, claim.description);
        if (mustStop) await client.stop({ purge: purgeOnDelete });
        await variable.remove(plan.owner);
        return result;
      },
    };
  };
  if (!mayStop) {
    // Only a mark can be left, which must not hold up the delete. The sweep of the tombstone tries again.
    await pass.apply({ watch: [], read }).catch(() => undefined);
    return { kind: "done", state: kept };
  }
  const stopped = await pass.apply({ watch: [], read });
  if (!stopped)
    return { kind: "done", state: { ...kept, yieldedAt, attempts: unresolvedAttempts(attempts, lookedAtMs) } };

  // The delete waits until Nomad calls the job dead, because its namespace cannot be deleted before then.
  const after = await stopped.client.read();
  if (after && after.Status !== "dead")
    return { kind: "again", afterMs: POLL_MS, waitingFor: `the ${stopped.claim.description} to stop` };
  return { kind: "done", state: after ? kept : { ...kept, attempts } };
}
