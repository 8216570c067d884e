import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { newJob } from "../../shared/engine/store/jobs.ts";
import { JustStoredJobs } from "../../shared/engine/store/just-stored.ts";
import { keys } from "../../shared/engine/store/keys.ts";
import { LOST_AFTER_MS } from "../../shared/engine/work/housekeeping.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { createLatch, named, setUp } from "./lamps.ts";

test("one message serves a lane's watchers, which begin a few at a time and share commits", async () => {
  const atWork = { now: 0, most: 0 };
  const { add, signal, deliver, messages, store, jobs } = await setUp(async () => {
    atWork.most = Math.max(atWork.most, ++atWork.now);
    await nextTurn();
    atWork.now--;
    return { kind: "done", state: "lit" };
  });
  await add(named(400), "switch");
  await signal("switch");
  expect(await Promise.all(deliver())).toEqual([{ kind: "complete" }]);

  expect([messages, await jobs()]).toEqual([[], []]);
  expect(atWork.most).toBeLessThan(300);
  const rows = await store.scan<{ state: string }>({ prefix: keys.resources });
  expect(rows.map((row) => row.value.state)).toEqual(Array(400).fill("lit"));
  // On SQLite, the rows of one commit have the same ETag.
  expect(new Set(rows.map((row) => row.etag)).size).toBeLessThan(10);
});

test("a sweep that finds much to do in several places of one lane gets to all of it", async () => {
  const { add, engine, work, store, jobs } = await setUp(() => nextTurn({ kind: "done", state: "lit" }));
  for (const [place, count] of Object.entries({ hall: 105, porch: 105, shed: 1 }))
    await add(named(count, place), place);
  await engine.tick();
  await work();
  const rows = await store.scan<{ state: string }>({ prefix: keys.resources });
  expect([rows.map((row) => row.value.state), await jobs()]).toEqual([Array(211).fill("lit"), []]);
});

test("signals for a lane that hangs hold few of an instance's places, and none is lost", async () => {
  const latch = createLatch();
  let stuck = 0;
  const { add, signal, signalInTurn, deliver, state, work, jobs } = await setUp(async ({ name }) => {
    if (name !== "free") await (stuck++, latch.opened);
    return { kind: "done", state: "lit" };
  });
  for (const name of named(20)) await add([name], name);
  await add(["free"], "free", "west");
  const handling = await signalInTurn(named(8), () => stuck);
  for (const name of [...named(20).slice(8), "free"]) await signal(name);
  await Promise.all(deliver());
  await Promise.all(deliver());
  expect([stuck, await state("free")]).toEqual([8, "lit"]);

  latch.open();
  await Promise.all(handling);
  await expect.poll(() => work().then(jobs)).toEqual([]);
  expect(stuck).toBe(20);
});

test("copies of a message do not pile up behind a lane that hangs", async () => {
  const latch = createLatch();
  let stuck = 0;
  const { add, signal, signalInTurn, deliver, engine, messages, state, work } = await setUp(async () => {
    await (stuck++, latch.opened);
    return { kind: "done", state: "lit" };
  });
  for (const name of named(9)) await add([name], name);
  const handling = await signalInTurn(named(8), () => stuck);
  await signal("lamp-8");
  await Promise.all(deliver());

  // The second round is of the copy that was put off, which is put off again even if it comes early.
  for (let round = 0; round < 2; round++) {
    const [{ body }] = messages.splice(0);
    await Promise.all(named(5).map(() => engine.work({ body, deliveryCount: 1 })));
    expect(messages).toHaveLength(1);
  }
  latch.open();
  await Promise.all(handling);
  await expect.poll(() => work().then(() => state("lamp-8"))).toBe("lit");
});

test("the signals that follow a costly pass share one more, which begins after the last of them", async () => {
  let reports = 0;
  const seen: number[] = [];
  const { add, signal, deliver, engine, jobs } = await setUp(async () => {
    seen.push(reports);
    return { kind: "done", debounce: { topic: "Progress", forMs: 1500 } };
  });
  await add(["tally"], "progress");
  await signal("progress");
  await Promise.all(deliver());

  const lamps = await engine.context().store.all("Test.Things/lamps");
  for (; reports < 5; reports++) await engine.prompt(lamps, "progress", "test");
  await Promise.all(deliver());
  expect([seen, await jobs()]).toEqual([[0, 5], []]);
});

test("the index row of a deleted namesake does not stand in for a resource that is busy", async () => {
  const latch = createLatch();
  let passes = 0;
  const { add, signal, deliver, store } = await setUp(async () => {
    await (passes++, latch.opened);
    return { kind: "done" };
  });
  await add(["lamp"], "switch");
  await signal("switch");
  const first = deliver();
  await expect.poll(() => passes).toBe(1);

  const [{ value }] = await store.scan<object>({ prefix: keys.watches("switch") });
  const namesake = { uid: "0", name: "lamp", place: { lane: "east", group: "" } };
  await store.commit([{ kind: "put", key: keys.watch("switch", namesake), value: { ...value, uid: namesake.uid } }]);
  await signal("switch");
  const second = deliver();
  for (let turn = 0; turn < 10; turn++) await nextTurn();
  latch.open();
  await Promise.all([...first, ...second]);
  expect(passes).toBe(2);
});

/** Hands the messages over while the instance is busy, so that their signals are gathered, and does all that follows. */
async function signalTogether({ engine, deliver, messages }: Awaited<ReturnType<typeof setUp>>, topics: string[]) {
  await engine.signal(topics, "test");
  const settlements = [];
  while (messages.length > 0) settlements.push(...(await Promise.all(deliver())));
  return settlements;
}

test("a burst of events gives whoever watches the whole vault a few passes, and not one for each", async () => {
  let passes = 0;
  const lamps = await setUp(async () => (passes++, { kind: "done" }));
  await lamps.add(["finder"], "vault:kv/*");
  await signalTogether(lamps, named(40, "vault:kv/secret"));
  expect(passes).toBeGreaterThan(0);
  expect(passes).toBeLessThan(10);
});

test("a wildcard's row that has outlived its resource fails no job, however many of its topics the job is for", async () => {
  const lamps = await setUp(async () => ({ kind: "done" }));
  const key = keys.watch("vault:kv/*", { uid: "0", name: "gone" });
  await lamps.store.commit([{ kind: "put", key, value: { key: `${keys.resources}gone`, uid: "0" } }]);
  await lamps.add(["first"], "vault:kv/secret-0");
  const settlements = await signalTogether(lamps, named(8, "vault:kv/secret"));
  expect(settlements.filter(({ kind }) => kind !== "complete")).toEqual([]);
  expect([await lamps.store.get(key), await lamps.jobs()]).toEqual([undefined, []]);
});

test("passes that hang in a shared job do not keep those of another signal from beginning", async () => {
  const latch = createLatch();
  let hasBegun = false;
  const lamps = await setUp(async ({ name }) => {
    if (name === "free") hasBegun = true;
    else await latch.opened;
    return { kind: "done" };
  });
  await lamps.add(named(101), "hanging");
  await lamps.add(["free"], "free");
  const others = [{ topic: "free", correlationId: "test" }];
  const job = newJob(systemRuntime(), { kind: "signal", topic: "hanging", cause: "test", others }, others[0]);
  await lamps.store.commit([{ kind: "put", key: job.key, value: job }]);
  const handled = lamps.engine.work({ body: { job: job.key }, deliveryCount: 1 });
  await expect.poll(() => hasBegun).toBe(true);
  latch.open();
  await handled;
});

test("a job that this instance has just stored is not read back, and a second message for it does nothing", async () => {
  let passes = 0;
  const { add, signal, messages, engine, store } = await setUp(async () => ({ kind: "done", state: ++passes }));
  await add(["hall"], "switch");
  await signal("switch");
  const [{ body }] = messages.splice(0);
  const getMany = vi.spyOn(store, "getMany");
  const jobReads = () => getMany.mock.calls.flat(2).filter((key) => key.startsWith(keys.jobs)).length;

  await engine.work({ body, deliveryCount: 1 });
  expect([passes, jobReads()]).toEqual([1, 0]);
  await engine.work({ body, deliveryCount: 1 });
  expect([passes, jobReads()]).toEqual([1, 1]);
});

test("a job that has waited long is not taken from memory, since another instance may have done it", () => {
  const clock = { ms: 0 };
  const runtime = { ...systemRuntime(), monotonicMs: () => clock.ms };
  const [prompt, late] = [0, 1].map(() => newJob(runtime, { kind: "retire" }, { correlationId: "test" }));
  const justStored = new JustStoredJobs(runtime);
  justStored.add([prompt, late]);
  clock.ms = 1000;
  expect(justStored.take(prompt.key)).toBe(prompt);
  clock.ms = LOST_AFTER_MS / 2;
  expect(justStored.take(late.key)).toBeUndefined();
});

test("a survey is always read, since another instance may have stored a newer one under its key", () => {
  const survey = newJob(systemRuntime(), { kind: "survey", cause: "sweep", targets: [] }, { correlationId: "test" });
  const justStored = new JustStoredJobs(systemRuntime());
  justStored.add([survey]);
  expect(justStored.take(survey.key)).toBeUndefined();
});
