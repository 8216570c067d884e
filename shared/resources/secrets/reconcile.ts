import { asFleetsyncError } from "../../common/errors.ts";
import type { Outcome, Resource } from "../../engine/resource-type.ts";
import { findHost } from "../clusters/hosts.ts";
import type { ResourcePass } from "../define.ts";
import { vaultTopic } from "../topics.ts";
import { deliver, withdraw, type Delivery, type DeliveryPlan } from "./delivery.ts";
import { secretSpace } from "./platforms.ts";
import { isReady, reportDelivery, reportFailure, type SyncState } from "./status.ts";
import { placeOf } from "./sync-plan.ts";

type Subject = Resource<unknown, SyncState>;
type Pass = ResourcePass<SyncState>;

/** One pass for any resource that keeps a Secret in step with a vault. */
export async function reconcileSecret(
  subject: Subject,
  pass: Pass,
  makePlan: () => Promise<DeliveryPlan>,
): Promise<Outcome<SyncState>> {
  try {
    const plan = await makePlan();
    const { access, mappings } = plan.recipe;
    await pass.watch([plan.topic, ...mappings.map(({ source }) => vaultTopic(access.vault, source.object.name))]);
    const delivery = await deliver(plan, subject.state?.delivered, pass);
    // A repeated event changes nothing, not even a time.
    if (delivery.delivered === subject.state?.delivered && isReady(subject.state)) return { kind: "done" };
    return outcomeOf(subject, delivery, plan, pass);
  } catch (thrown) {
    const error = asFleetsyncError(thrown);
    return {
      kind: "failed",
      error,
      ...reportFailure(subject, { error, final: pass.givesUp(error) }, new Date().toISOString()),
    };
  }
}

function outcomeOf(
  subject: Subject,
  delivery: Delivery,
  { partialSync }: DeliveryPlan,
  pass: Pass,
): Outcome<SyncState> {
  const now = new Date().toISOString();
  const written = reportDelivery(subject, delivery, now);
  const error = delivery.shortfall;
  if (!error) return { kind: "done", ...written };
  const failed = reportFailure(subject, { error, final: pass.givesUp(error), partial: partialSync }, now);
  const report = {
    state: { ...failed.state, delivered: delivery.delivered },
    events: [written.events ?? [], failed.events ?? []].flat(),
  };
  // What was asked for is done when the readable keys are written, unless the others are worth another try.
  return partialSync && !error.transient ? { kind: "done", ...report } : { kind: "failed", error, ...report };
}

export async function removeSecret(
  subject: Subject,
  pass: Pass,
  { name, retain }: { name: string; retain: boolean },
): Promise<Outcome<SyncState>> {
  const { lane, group } = placeOf(subject);
  // A retained Secret that has been let go is known by its marks alone: it may have a new owner by now.
  const lastWrite = subject.goneAtMs === undefined ? subject.state?.delivered?.fence : undefined;
  try {
    const host = await findHost(lane, pass);
    if (host) await withdraw(secretSpace(host, group).target(name), { uid: subject.uid, lastWrite, retain });
  } catch (thrown) {
    // Nothing was ever delivered, and retrying cannot help us look: the tombstone covers a write that went unrecorded.
    if (subject.state?.delivered || asFleetsyncError(thrown).transient) throw thrown;
  }
  return { kind: "done" };
}
