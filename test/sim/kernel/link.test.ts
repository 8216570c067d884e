import { expect, test } from "vitest";
import { CALL_TIMEOUT_MS } from "../../../shared/providers/net/transport.ts";
import { Link, type Call } from "./link.ts";
import { Process } from "./process.ts";
import { Random } from "./random.ts";
import { HOUR, MINUTE, Scheduler } from "./scheduler.ts";

const LIMITS = { latencyMs: 20, latestWriteMs: 2 * MINUTE };
const between = (least: number, most: number) => expect.toSatisfy((ms: number) => ms >= least && ms <= most);
const ONE_WAY = between(0.25, LIMITS.latencyMs);
const BOTH_WAYS = between(0.5, 2 * LIMITS.latencyMs);

function setUp() {
  const scheduler = new Scheduler();
  const link = new Link("server", scheduler, new Random("link"), LIMITS);
  const from = new Process("one", scheduler, { offsetMs: 0 }, new Random("process"));

  /** Sends one call, and tells what became of it within an hour, and how long after. */
  function send(call: Partial<Call<string>> = {}) {
    const sentMs = scheduler.nowMs;
    const fate: { servedMs?: number; answeredMs?: number; answer?: string } = {};
    const serve = () => ((fate.servedMs = scheduler.nowMs - sentMs), "served");
    void link
      .call({ from, what: "PUT /a", isWrite: true, serve, fail: (how) => how, ...call })
      .catch((error) => `threw ${error.message}`)
      .then((answer) => Object.assign(fate, { answer, answeredMs: scheduler.nowMs - sentMs }));
    return scheduler.run(() => scheduler.sleep(HOUR).then(() => fate));
  }
  return { link, from, send };
}

function refuse(): never {
  throw new Error("no");
}

test("a call takes time each way", async () => {
  const fate = await setUp().send();
  expect(fate).toEqual({ answer: "served", servedMs: ONE_WAY, answeredMs: BOTH_WAYS });
  expect(fate.answeredMs).toBeGreaterThan(fate.servedMs!);
});

test.each([
  [{ kind: "down" }, { answer: "refused", answeredMs: ONE_WAY }],
  [{ kind: "throttle" }, { answer: "throttled", answeredMs: ONE_WAY }],
  [{ kind: "hang" }, { answer: "timedOut", answeredMs: CALL_TIMEOUT_MS }],
  [{ kind: "slow" }, { answer: "served", servedMs: ONE_WAY, answeredMs: between(50, CALL_TIMEOUT_MS) }],
  [
    { kind: "slow", delayMs: 5000 },
    { answer: "served", servedMs: ONE_WAY, answeredMs: between(5000, 5020) },
  ],
  [{ kind: "lostReply" }, { answer: "timedOut", servedMs: ONE_WAY, answeredMs: between(21, CALL_TIMEOUT_MS) }],
  [
    { kind: "lateWrite" },
    { answer: "timedOut", servedMs: between(CALL_TIMEOUT_MS, LIMITS.latestWriteMs), answeredMs: CALL_TIMEOUT_MS },
  ],
  [
    { kind: "lateWrite", delayMs: MINUTE },
    { answer: "timedOut", servedMs: MINUTE, answeredMs: CALL_TIMEOUT_MS },
  ],
] as const)("a write meets the fault %j, until that is ended", async (fault, fate) => {
  const { link, send } = setUp();
  const end = link.inject(fault);
  for (let count = 0; count < 20; count++) expect(await send()).toEqual(fate);
  end();
  expect(await send()).toMatchObject({ answer: "served", answeredMs: BOTH_WAYS });
});

test.each(["lostReply", "lateWrite"] as const)("a read does not meet the fault %s", async (kind) => {
  const { link, send } = setUp();
  link.inject({ kind });
  expect((await send({ isWrite: false })).answer).toBe("served");
});

test("what the server or the client throws reaches the caller, unless the reply is lost", async () => {
  const { link, send } = setUp();
  expect((await send({ serve: refuse })).answer).toBe("threw no");
  link.inject({ kind: "lostReply" });
  expect((await send({ serve: refuse })).answer).toBe("timedOut");
  expect((await send({ fail: refuse })).answer).toBe("threw no");
});

test("a call meets the first fault that is for it, at that fault's rate, and is counted there", async () => {
  const { link, send } = setUp();
  link.inject({ kind: "hang", only: ({ what }) => what === "PUT /b" });
  link.inject({ kind: "down", rate: 0.25 });
  expect((await send({ what: "PUT /b" })).answer).toBe("timedOut");
  let refused = 0;
  for (let count = 0; count < 200; count++) if ((await send()).answer === "refused") refused++;
  expect(refused).toEqual(between(30, 70));
  expect([...link.faults].map(({ hits }) => hits)).toEqual([1, refused]);
});

test("an observer can crash the sender as its call leaves, and the call still arrives", async () => {
  const { link, send } = setUp();
  link.observers.add(({ from }) => from.crash());
  expect(await send()).toEqual({ servedMs: ONE_WAY });
});

test("the call of a paused process is served on time, and answered when it wakes", async () => {
  const { from, send } = setUp();
  from.pause(MINUTE);
  expect(await send()).toEqual({ answer: "served", servedMs: ONE_WAY, answeredMs: MINUTE });
});
