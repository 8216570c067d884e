import { register } from "prom-client";
import { expect, test } from "vitest";
import { exposition } from "../../shared/api/exposition.ts";
import { counter, gauge, Tally } from "../../shared/common/metrics.ts";

test("a figure of 0 has a sample, an unknown one has none, and nothing outlives the scrape", async () => {
  const reads = new Tally("outcome", ["failed"]);
  reads.add("not.found");
  const metrics = [
    gauge("zero", "Zero.", 0),
    gauge("past", "Past.", -1.5),
    gauge("unknown", "Unknown.", undefined),
    gauge("none", "None.", new Tally("code")),
    counter("reads_total", "Reads.", reads),
  ];
  for (let scrapes = 0; scrapes < 2; scrapes++) {
    const reply = await exposition(metrics);
    expect(reply.headers.get("content-type")).toBe("text/plain; version=0.0.4; charset=utf-8");
    const lines = (await reply.text()).split("\n");
    expect(lines).toContain("# TYPE fleetsync_unknown gauge");
    expect(lines).toContain("# TYPE fleetsync_reads_total counter");
    expect(lines.filter((line) => line && !line.startsWith("#"))).toEqual([
      "fleetsync_zero 0",
      "fleetsync_past -1.5",
      'fleetsync_reads_total{outcome="failed"} 0',
      'fleetsync_reads_total{outcome="not_found"} 1',
    ]);
  }
  expect(register.getMetricsAsArray()).toEqual([]);
});
