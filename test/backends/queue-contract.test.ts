import { describe, expect, onTestFinished, test } from "vitest";
import { openServiceBus } from "../../shared/backends/azure/bus.ts";
import { LocalQueue } from "../../shared/backends/sqlite/queue.ts";
import type {
  ReceivedMessage,
  MessageHandler,
  Queue,
  Subscription,
} from "../../shared/engine/contract/backend-ports.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { startServiceBus } from "../support/service-bus.ts";
import { gate, noCredential, numberedKeys } from "./support.ts";

interface Backend {
  queue: Queue;
  subscribe(handler: MessageHandler): Subscription;
  maxHandlers: number;
}

const backends: Record<string, () => Promise<Backend>> = {
  async "the local queue"() {
    const queue = new LocalQueue(systemRuntime());
    function subscribe(handler: MessageHandler) {
      const subscription = queue.subscribe(handler);
      onTestFinished(() => subscription.drain());
      return subscription;
    }
    return { queue, subscribe, maxHandlers: 256 };
  },
  async "Service Bus"() {
    const standIn = await startServiceBus();
    const bus = openServiceBus(systemRuntime(), { target: standIn.connectionString, credential: noCredential });
    onTestFinished(() => bus.close().then(standIn.stop));
    return { queue: bus.queue, subscribe: (handler) => bus.subscribe("work", handler), maxHandlers: 128 };
  },
};

const jobs = (count: number) => numberedKeys("job", count).map((job) => ({ body: { job } }));

describe.each(Object.entries(backends))("%s", (_, open) => {
  async function listen(act: (delivery: any) => unknown = () => {}, backend?: Backend) {
    const { queue, subscribe, maxHandlers } = backend ?? (await open());
    const seen: (ReceivedMessage & { body: any; atMs: number })[] = [];
    const subscription = subscribe(async (delivery) => {
      seen.push({ ...delivery, atMs: Date.now() });
      await act(delivery);
      return { kind: "complete" };
    });
    return { queue, seen, subscription, maxHandlers };
  }

  test("every message arrives once, also when sent before anyone listens", async () => {
    const backend = await open();
    const messages = jobs(2500).map(({ body }) => ({ body: { ...body, lane: "é", attempt: 2 } }));
    await backend.queue.send([]);
    await backend.queue.send(messages);
    const { seen } = await listen(undefined, backend);
    await expect.poll(() => seen.length).toBe(messages.length);
    expect(seen.map(({ body }) => ({ body }))).toEqual(messages);
    expect(new Set(seen.map(({ deliveryCount }) => deliveryCount))).toEqual(new Set([1]));
  });

  test("a scheduled message waits for its time, however far off", async () => {
    const { queue, seen } = await listen();
    const soonMs = Date.now() + 400;
    await queue.send([
      { body: { job: "in 40 days" }, notBeforeMs: Date.now() + 40 * 86_400_000 },
      { body: { job: "soon" }, notBeforeMs: soonMs },
      { body: { job: "overdue" }, notBeforeMs: 1 },
    ]);
    await expect.poll(() => seen.map(({ body }) => body.job).sort()).toEqual(["overdue", "soon"]);
    expect(seen.find(({ body }) => body.job === "soon")!.atMs).toBeGreaterThanOrEqual(soonMs);
  });

  test("a message whose handler rejects comes again, and its neighbours do not", async () => {
    const fails = (job: string) => Number(job.at(-1)) % 2 === 1;
    const { queue, seen } = await listen(({ body, deliveryCount }) => {
      if (fails(body.job) && deliveryCount < 3) throw new Error("Not yet.");
    });
    await queue.send(jobs(20));
    await expect.poll(() => seen.length).toBe(40);
    for (const { body } of jobs(20)) {
      const counts = seen.filter((delivery) => delivery.body.job === body.job).map((d) => d.deliveryCount);
      expect(counts).toEqual(fails(body.job) ? [1, 2, 3] : [1]);
    }
  });

  test("handlers run side by side, up to a limit", async () => {
    const { open: release, opened } = gate();
    let [running, most] = [0, 0];
    const { queue, seen, maxHandlers } = await listen(async () => {
      most = Math.max(most, ++running);
      await opened;
      running--;
    });
    await queue.send(jobs(400));
    await expect
      .poll(() => running)
      .toBe(maxHandlers)
      .finally(release);
    await expect.poll(() => seen.length).toBe(400);
    expect(most).toBe(maxHandlers);
  });

  test("a drain waits for the handlers under way, and takes no more", async () => {
    const { open: release, opened } = gate();
    let ended = false;
    const { queue, seen, subscription } = await listen(() => opened.then(() => (ended = true)));
    await queue.send(jobs(1));
    await expect.poll(() => seen.length).toBe(1);
    const drained = subscription.drain().then(() => ended);
    await queue.send(jobs(5));
    setTimeout(release, 100);
    expect(await drained).toBe(true);
    expect(seen).toHaveLength(1);
  });
});
