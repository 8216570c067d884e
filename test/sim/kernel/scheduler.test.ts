import fc from "fast-check";
import { expect, test } from "vitest";
import { HOUR, Scheduler } from "./scheduler.ts";

test("steps run in order of time and then of planning, also those that a step plans", async () => {
  const delay = fc.oneof(fc.integer({ min: -2, max: 5 }), fc.nat(HOUR), fc.constant(0.25));
  const plan = fc.record({ delayMs: delay, isCanceled: fc.boolean(), laterMs: fc.array(delay, { maxLength: 3 }) });
  const property = fc.asyncProperty(fc.array(plan, { maxLength: 60, size: "max" }), async (plans) => {
    const scheduler = new Scheduler();
    const planned: { order: number; atMs: number }[] = [];
    const ran: typeof planned = [];
    function add(delayMs: number, laterMs: number[] = []) {
      const order = planned.length;
      planned.push({ order, atMs: scheduler.nowMs + Math.max(delayMs, 0) });
      scheduler.after(delayMs, () => {
        ran.push({ order, atMs: scheduler.nowMs });
        for (const each of laterMs) add(each);
      });
    }
    for (const { delayMs, isCanceled, laterMs } of plans) {
      if (isCanceled) scheduler.after(delayMs, () => expect.unreachable()).cancel();
      else add(delayMs, laterMs);
    }
    await scheduler.run(() => scheduler.sleep(3 * HOUR));
    expect(ran).toEqual(planned.toSorted((a, b) => a.atMs - b.atMs || a.order - b.order));
  });
  await fc.assert(property, { seed: 20300101, numRuns: 200 });
});

test("all promise callbacks run to their end between two steps", async () => {
  const scheduler = new Scheduler();
  const seen: string[] = [];
  async function chain(name: string) {
    for (let turn = 0; turn < 100; turn++) await Promise.resolve();
    seen.push(name);
  }
  await scheduler.run(async () => {
    scheduler.after(0, () => void chain("first").then(() => chain("its sequel")));
    scheduler.after(0, () => seen.push("second"));
    await chain("script");
    await scheduler.sleep(1);
  });
  expect(seen).toEqual(["script", "first", "its sequel", "second"]);
});

test("a run ends with its script, and gives its result", async () => {
  const scheduler = new Scheduler();
  const startMs = scheduler.nowMs;
  scheduler.after(HOUR + 1, () => expect.unreachable());
  expect(await scheduler.run(() => scheduler.sleep(HOUR).then(() => "done"))).toBe("done");
  expect(scheduler.nowMs - startMs).toBe(HOUR);
});

test("a run fails with its script, or with a step", async () => {
  const scheduler = new Scheduler();
  const fail = () => {
    throw new Error("It broke.");
  };
  await expect(scheduler.run(() => scheduler.sleep(1).then(fail))).rejects.toThrow("It broke.");
  scheduler.after(1, fail);
  await expect(scheduler.run(() => scheduler.sleep(2))).rejects.toThrow("It broke.");
});

test("a script that waits for nothing fails, and does not hang", async () => {
  await expect(new Scheduler().run(() => new Promise(() => undefined))).rejects.toThrow("will never happen");
});

test("code that spins without letting time pass fails, and does not hang", async () => {
  const scheduler = new Scheduler();
  function spin() {
    for (let count = 0; count < 100; count++) scheduler.after(0, spin).cancel();
    scheduler.after(0, spin);
  }
  spin();
  await expect(scheduler.run(() => scheduler.sleep(1))).rejects.toThrow(/more than \d+ steps/);
});
