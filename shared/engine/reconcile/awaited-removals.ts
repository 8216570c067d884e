// What the engine does for a delete that waits for other resources to go, such as a cluster's.
import type { Runtime } from "../../runtime/runtime.ts";
import type { AwaitedRemoval, Outcome } from "../contract/outcome.ts";
import { newJob, type Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";
import type { Operation } from "../store/records.ts";

/** So that the event fits any topic. */
const MOST_NAMED = 100;
const MOST_RETRIED_AT_ONCE = 1000;

export function awaitedBy(outcome: Outcome<unknown>): readonly AwaitedRemoval[] | undefined {
  return outcome.kind === "again" ? outcome.awaitedRemovals : undefined;
}

export function leftBehindBy(outcome: Outcome<unknown>): Pick<Operation, "leftBehind" | "leftBehindCount"> {
  const awaited = awaitedBy(outcome);
  if (!awaited) return {};
  const leftBehind = awaited.slice(0, MOST_NAMED).map(({ resource: { id, place, problem }, name }) => ({
    resourceId: id,
    namespace: place?.group || undefined,
    name,
    error: problem,
  }));
  return { leftBehind, leftBehindCount: awaited.length };
}

/** A removal that has given up is left to the sweep, which may not come before the delete's time is over. */
export function retriesFor(runtime: Runtime, outcome: Outcome<unknown>, correlationId: string): Job[] {
  const stalled = (awaitedBy(outcome) ?? [])
    .map(({ resource }) => resource)
    .filter(({ problem, wakeAtMs }) => problem && wakeAtMs === undefined)
    .slice(0, MOST_RETRIED_AT_ONCE);
  if (!stalled[0]) return [];
  const { place } = stalled[0];
  const targets = stalled.map(({ id, uid, goneAtMs }) =>
    goneAtMs === undefined ? keys.resourceOf(id) : keys.tombstone(uid),
  );
  const task = { kind: "survey", cause: runtime.randomUuid(), targets } as const;
  // Under one key, so that those of a cluster that hangs replace each other.
  return [
    { ...newJob(runtime, task, { correlationId, lane: place?.lane }), key: keys.driftJob(`retry ${place?.lane}`) },
  ];
}
