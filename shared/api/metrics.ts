import type { Metric } from "../common/metrics.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** Reading the store for metrics takes at most about a tenth of an instance's time, however often it is asked. */
const REST_FACTOR = 9;
const LONGEST_REUSE_MS = 60_000;

export interface MetricSources {
  /** Figures that cost a walk through the store. */
  stored(): Promise<Metric[]>;
  /** This process's own counters. */
  live(): Metric[];
}

/** `GET /metrics`. Scrapes that overlap share one walk. */
export function metricsRoute(runtime: Runtime, sources: MetricSources): () => Promise<Response> {
  let latest: Promise<Metric[]> | undefined;
  let goodUntil = 0;

  async function walk(): Promise<Metric[]> {
    const startedAt = runtime.monotonicMs();
    goodUntil = Infinity;
    try {
      const metrics = await sources.stored();
      const endedAt = runtime.monotonicMs();
      goodUntil = endedAt + Math.min((endedAt - startedAt) * REST_FACTOR, LONGEST_REUSE_MS);
      return metrics;
    } catch (error) {
      goodUntil = 0;
      throw error;
    }
  }

  return async () => {
    if (!latest || runtime.monotonicMs() >= goodUntil) latest = walk();
    const metrics = [...(await latest), ...sources.live()];
    // Loaded by the first scrape, since prom-client would lengthen every cold start.
    return (await import("./exposition.ts")).exposition(metrics);
  };
}
