import { expect, test } from "vitest";
import { Process } from "./process.ts";
import { Random } from "./random.ts";
import { HOUR, Scheduler } from "./scheduler.ts";

function setUp(seed = "1") {
  const scheduler = new Scheduler();
  const startMs = scheduler.nowMs;
  const process = new Process("one", scheduler, { offsetMs: 0 }, new Random(seed));
  const woken: [name: string, afterMs: number][] = [];
  return {
    ...{ scheduler, process, runtime: process.runtime, woken },
    wake: (name: string) => () => void woken.push([name, scheduler.nowMs - startMs]),
    pass: (forMs: number) => scheduler.run(() => scheduler.sleep(forMs)),
  };
}

test("a timer takes at least a millisecond and can be canceled, and the next turn takes no time", async () => {
  const { runtime, woken, wake, pass } = setUp();
  runtime.setTimer(50, wake("later"));
  runtime.setTimer(0, wake("timer"));
  runtime.setTimer(20, wake("canceled")).cancel();
  runtime.nextTurn(wake("turn"));
  await pass(100);
  expect(woken).toEqual([
    ["turn", 0],
    ["timer", 1],
    ["later", 50],
  ]);
});

test("a crashed process is never woken again", async () => {
  const { process, woken, wake, pass } = setUp();
  process.after(10, wake("before"));
  process.after(30, wake("after"));
  await pass(20);
  process.crash();
  process.after(0, wake("planned afterwards"));
  await Promise.all([pass(100), process.crashed]);
  expect([process.isAlive, woken]).toEqual([false, [["before", 10]]]);
});

test("a paused process is woken late and in order, and a shorter pause does not end a longer one", async () => {
  const { process, woken, wake, pass } = setUp();
  process.after(20, wake("second"));
  process.after(10, wake("first"));
  process.after(150, wake("on time"));
  const heldBack = process.after(10, wake("canceled"));
  process.pause(100);
  process.pause(30);
  await pass(50);
  heldBack.cancel();
  expect([process.isPaused, woken]).toEqual([true, []]);
  await pass(200);
  expect(process.isPaused).toBe(false);
  expect(woken).toEqual([
    ["first", 100],
    ["second", 100],
    ["on time", 150],
  ]);
});

test("a step of the wall clock moves neither the monotonic clock nor a timer", async () => {
  const { scheduler, process, runtime, woken, wake, pass } = setUp();
  runtime.setTimer(50, wake("timer"));
  process.clock.offsetMs = -HOUR;
  await pass(100.5);
  expect(runtime.nowMs()).toBe(scheduler.nowMs - 0.5 - HOUR);
  expect([runtime.monotonicMs(), woken]).toEqual([100.5, [["timer", 50]]]);
});

test("two readings of the monotonic clock differ, even in one instant", () => {
  const { runtime } = setUp();
  const [first, second] = [runtime.monotonicMs(), runtime.monotonicMs()];
  expect(second).toBeGreaterThan(first);
});

test("its id and its chance come from the seed alone", () => {
  function draws(seed: string) {
    const { runtime } = setUp(seed);
    return [runtime.instanceId, runtime.random(), runtime.randomUuid(), runtime.randomBytes(8)];
  }
  expect(draws("1")).toEqual(draws("1"));
  for (const [index, drawn] of draws("2").entries()) expect(drawn).not.toEqual(draws("1")[index]);
});
