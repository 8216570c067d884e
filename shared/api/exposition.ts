import { Counter, Gauge, Registry } from "prom-client";
import type { Metric, Sample } from "../common/metrics.ts";

/** Prometheus's text format. Each scrape has its own registry, so nothing is shared between scrapes or services. */
export async function exposition(metrics: readonly Metric[]): Promise<Response> {
  const registry = new Registry();
  for (const metric of metrics) register(registry, metric);
  return new Response(await registry.metrics(), { headers: { "content-type": registry.contentType } });
}

function register(registry: Registry, { name, type, help, samples, hasExactLabels }: Metric): void {
  const labelNames = Object.keys(samples[0]?.labels ?? {});
  const options = { name: `fleetsync_${name}`, help, labelNames, registers: [registry] };
  const collector = type === "counter" ? new Counter(options) : new Gauge(options);
  // prom-client starts a metric without labels at 0, and an unknown figure must not read as that.
  collector.remove({});
  for (const { labels = {}, value } of samples) collector.inc(hasExactLabels ? labels : plainLabels(labels), value);
}

/** Alerts match on these values, which have only ever held word characters. */
function plainLabels(labels: Sample["labels"] = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).map(([name, value]) => [name, value.replace(/\W/g, "_")]));
}
