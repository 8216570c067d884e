import { gauge, type Metric } from "../../common/metrics.ts";
import type { Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";
import type { Store } from "../contract/backend-ports.ts";
import { scanPages } from "../store/rows.ts";

/** Job rows are the durable fact and messages only point to them, so this is right for any queue and any instance. */
export async function engineMetrics(store: Store, sweepMs: number, nowMs: number): Promise<Metric[]> {
  let depth = 0;
  let oldestMs = nowMs;
  for await (const rows of scanPages<Job>(store, { prefix: keys.jobs, before: keys.job(nowMs + 1) })) {
    depth += rows.length;
    oldestMs = Math.min(oldestMs, ...rows.map((row) => row.value.dueAtMs));
  }
  const sweep = (await store.get<{ startedAtMs: number }>(keys.lastSweep))?.value;
  return [
    gauge("queue_depth", "Jobs that are due and not yet done.", depth),
    gauge("queue_oldest_age_seconds", "How long the oldest of those jobs has been due.", (nowMs - oldestMs) / 1000),
    gauge("last_sweep_age_seconds", "Time since the last sweep began.", sweep && (nowMs - sweep.startedAtMs) / 1000),
    gauge("sweep_period_seconds", "How often a sweep should begin.", sweepMs / 1000),
  ];
}
