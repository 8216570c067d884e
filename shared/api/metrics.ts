import type { Metric } from "../common/metrics.ts";
import type { Caller } from "../engine/index.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** Reading the store for metrics takes at most about a tenth of an instance's time, however often it is asked. */
const REST_FACTOR = 9;
const LONGEST_REUSE_MS = 60_000;

/** One walk serves every caller, and each is told only the names that their role lets them know. */
export type MetricsFor = (caller: Pick<Caller, "may">) => Metric[];

export interface MetricSources {
  /** Figures that cost a walk through the store. */
  stored(): Promise<MetricsFor>;
  /** This process's own counters. */
  live(): Metric[];
}

/** `GET /metrics`. Scrapes that overlap share one walk. */
export function metricsRoute(
  runtime: Runtime,
  sources: MetricSources,
): (exchange: { caller: Caller }) => Promise<Response> {
  let latest: Promise<MetricsFor> | undefined;
  let goodUntil = 0;

  async function walk(): Promise<MetricsFor> {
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

  return async ({ caller }) => {
    if (!latest || runtime.monotonicMs() >= goodUntil) latest = walk();
    const metrics = [...(await latest)(caller), ...sources.live()];
    // Loaded by the first scrape, since prom-client would lengthen every cold start.
    return (await import("./exposition.ts")).exposition(metrics);
  };
}
