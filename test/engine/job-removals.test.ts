import { expect, test } from "vitest";
import { JobRemovals } from "../../shared/engine/work/job-removals.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";

/** Removals over a store whose commits end when the test says so, with timers that fire when it says so. */
function setUp() {
  const commits: { keys: string[]; resolve(): void; reject(error: Error): void }[] = [];
  const timers: (() => void)[] = [];
  const commit = (writes: { key: string }[]) =>
    new Promise<void>((resolve, reject) => commits.push({ keys: writes.map(({ key }) => key), resolve, reject }));
  const setTimer = (_ms: number, fire: () => void) => (timers.push(fire), { cancel() {} });
  const removals = new JobRemovals({ ...systemRuntime(), setTimer }, { commit } as any);
  const committed = () => commits.map(({ keys }) => keys);
  return { removals, commits, timers, committed };
}

test("jobs that finish during a removal share the next commit, and its failure is theirs alone", async () => {
  const { removals, commits, committed } = setUp();
  const ended = Promise.allSettled(["a", "b", "c", "b"].map((key) => removals.remove(key)));
  expect(committed()).toEqual([["a"]]);
  commits[0].resolve();
  await expect.poll(committed).toEqual([["a"], ["b", "c"]]);
  commits[1].reject(new Error("The store is down."));
  expect((await ended).map(({ status }) => status)).toEqual(["fulfilled", "rejected", "rejected", "rejected"]);

  void removals.remove("d");
  expect(committed().at(-1)).toEqual(["d"]);
});

test("a removal that hangs holds the next up only for a moment", async () => {
  const { removals, timers, committed } = setUp();
  for (const key of ["a", "b"]) void removals.remove(key);
  timers[0]();
  await expect.poll(committed).toEqual([["a"], ["b"]]);
});
