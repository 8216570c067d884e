import { expect, test } from "vitest";
import { gauge } from "../../shared/common/metrics.ts";
import { metricsRoute } from "../../shared/api/metrics.ts";
import { targetStatusOf } from "../../shared/resources/inventory/items/target-status.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";

const [WRITTEN, FAILED] = ["2026-01-01T00:00:00.000Z", "2026-01-02T00:00:00.000Z"];
const problem = { code: "Fault", message: "Mend it." };
const struggle = { sinceMs: Date.parse(FAILED) + 1000, attempts: 2 };
const ready = (status: string) => [{ type: "Ready", status, reason: "PartialSync", lastTransitionTime: FAILED }];
const [inStep, behind] = ["True", "False"].map((status) => ({ delivered: {}, conditions: ready(status) }));
const empty = { conditions: ready("False") };

test.each<[string, object, object | undefined, string, string | undefined]>([
  ["in step", {}, inStep, "Current", undefined],
  ["never tried", {}, undefined, "Pending", WRITTEN],
  ["being rewritten", { operation: {} }, inStep, "Pending", WRITTEN],
  ["being removed", { deleting: {} }, inStep, "Pending", WRITTEN],
  ["empty and retrying", { problem, struggle, wakeAtMs: 1 }, empty, "Pending", FAILED],
  ["empty with no retry left", { problem, struggle }, empty, "Failed", FAILED],
  ["behind and retrying", { problem, struggle, wakeAtMs: 1 }, behind, "Stale", FAILED],
  ["behind and left to the sweep", { problem, struggle }, behind, "Stale", FAILED],
  ["behind for a cause that will not pass", { problem }, behind, "Failed", FAILED],
  ["partly written", {}, behind, "Failed", FAILED],
])("a target that is %s", (_, progress, syncState, state, behindSince) => {
  const standing = targetStatusOf({ ...progress, systemData: { lastModifiedAt: WRITTEN } }, syncState as any);
  expect([standing.state, standing.behindSince]).toEqual([state, behindSince]);
});

test("scrapes that overlap share one walk through the store, and a failed walk is not remembered", async () => {
  let walks = 0;
  const route = metricsRoute(systemRuntime(), {
    stored: async () => (++walks === 1 ? Promise.reject(new Error("down")) : () => [gauge("walks", "So far.", walks)]),
    live: () => [],
  });
  const scrape = () => route({ caller: { id: "reader", type: "User", may: () => true } });
  await expect(scrape()).rejects.toThrow("down");
  for (const reply of await Promise.all([scrape(), scrape()]))
    expect(await reply.text()).toContain("fleetsync_walks 2");
});
