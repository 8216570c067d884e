import { expect, test } from "vitest";
import { promtool } from "../support/promtool.ts";

test("Prometheus accepts the rules", async () => {
  expect(await promtool(["check", "rules", "infra/prometheus/alerts.yaml"])).toContain("SUCCESS");
});

test("the alerts fire when they should, with the labels that route them", async () => {
  expect(await promtool(["test", "rules", "infra/prometheus/alerts.test.yaml"])).toContain("SUCCESS");
});
