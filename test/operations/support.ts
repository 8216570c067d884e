import { expect } from "vitest";
import type { ApiClient } from "../support/api-client.ts";

/** Each series, without the prefix. Every line must be one that Prometheus takes. */
export async function scrape(api: ApiClient): Promise<Record<string, number>> {
  const { text, headers } = await api.call("GET", "/metrics");
  expect(headers.get("content-type")).toContain("text/plain; version=0.0.4");
  const samples = text.split("\n").filter((line) => line && !/^# (HELP|TYPE) fleetsync_\w+ \S/.test(line));
  for (const line of samples) expect(line).toMatch(/^fleetsync_\w+(\{(\w+="[\w.()-]*",?)+\})? -?\d+(\.\d+)?$/);
  return Object.fromEntries(
    samples.map((line) => line.slice("fleetsync_".length).split(" ")).map(([series, value]) => [series, Number(value)]),
  );
}
