import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";
import { describe, expect, onTestFinished, test } from "vitest";
import { startProcess } from "../../sandbox/system/processes.ts";
import { openServiceBus } from "../../shared/backends/azure/bus.ts";
import type { ReceivedMessage, Settlement } from "../../shared/engine/contract/backend-ports.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { EVENTS_SUBSCRIPTION, startServiceBus } from "../support/service-bus.ts";
import { cloudEvent, gate, noCredential, numberedKeys } from "./support.ts";

const jobs = (count: number) => numberedKeys("job", count).map((job) => ({ body: { job } }));

/** Only for speed: a send into a dead connection ends the same way, but after the SDK's timeout. */
const timeToNotice = () => sleep(100);

async function open(options?: Parameters<typeof startServiceBus>[0]) {
  const standIn = await startServiceBus(options);
  const bus = openServiceBus(systemRuntime(), { target: standIn.connectionString, credential: noCredential });
  onTestFinished(() => bus.close().then(standIn.stop));
  const seen: (ReceivedMessage & { body: any })[] = [];
  const listen = (act: (delivery: any) => Promise<Settlement | void> = async () => {}) =>
    bus.subscribe("work", async (delivery) => {
      seen.push(delivery);
      return (await act(delivery)) ?? { kind: "complete" };
    });
  const emptied = () => expect.poll(() => standIn.messages("work")).toEqual([]);
  return { standIn, bus, seen, listen, emptied };
}

describe("sending", () => {
  test("work goes in batches, and the same job never has the same message id", async () => {
    const { standIn, bus } = await open();
    await bus.queue.send([...jobs(500), ...jobs(500)]);
    expect(standIn.transfers("work")).toBe(1);
    expect(new Set(standIn.messages("work").map(({ messageId }) => messageId)).size).toBe(1000);
  });

  test("each event is one structured message for a subscriber, and one too large holds up no other", async () => {
    const { standIn, bus } = await open();
    const events = numberedKeys("event", 10).map((id) => cloudEvent(id, { text: "x".repeat(60_000) }));
    const huge = cloudEvent("huge", { text: "x".repeat(300_000) });
    await expect(bus.events.publish([huge, ...events])).rejects.toMatchObject({ code: "MessageTooLarge" });
    const client = new ServiceBusClient(standIn.connectionString);
    const received = await client.createReceiver("events", EVENTS_SUBSCRIPTION).peekMessages(20);
    await client.close();
    expect(received.map(({ body }) => body)).toEqual(events);
    expect(received[0]).toMatchObject({ messageId: "event00000", contentType: /^application\/cloudevents\+json/ });
  });

  test("brief throttling and a cut connection are ridden out, and lasting throttling is an outage", async () => {
    const { standIn, bus } = await open();
    standIn.throttleSends(2);
    await bus.queue.send(jobs(1));
    standIn.cutConnections();
    await timeToNotice();
    await bus.queue.send(jobs(1));
    standIn.throttleSends(Infinity);
    await expect(bus.queue.send(jobs(1))).rejects.toMatchObject({ code: "QueueUnavailable", transient: true });
    expect(standIn.messages("work")).toHaveLength(2);
  });
});

describe("receiving", () => {
  test("neighbours that end in the same tick each get their own outcome", async () => {
    const { standIn, bus, seen, listen, emptied } = await open();
    const { open: release, opened } = gate();
    listen(async ({ body }) => {
      await opened;
      if (body.job.endsWith("1")) return { kind: "deadLetter", reason: "Poison", description: "It cannot be read." };
    });
    await bus.queue.send(jobs(3));
    await expect
      .poll(() => seen.length)
      .toBe(3)
      .finally(release);
    await emptied();
    const deadLetter = { body: { job: "job00001" }, reason: "Poison", description: "It cannot be read." };
    expect(standIn.deadLetters("work")).toMatchObject([deadLetter]);
  });

  test("a message that always fails is dead-lettered, and blocks nothing", async () => {
    const { standIn, bus, seen, listen, emptied } = await open({ maxDeliveryCount: 3 });
    listen(async ({ body }) => (body.job === "job00000" ? Promise.reject(new Error("Never.")) : undefined));
    await bus.queue.send(jobs(2));
    await emptied();
    expect(seen).toHaveLength(4);
    expect(standIn.deadLetters("work")).toMatchObject([{ reason: "MaxDeliveryCountExceeded" }]);
  });

  test("a body is JSON where it can be, and otherwise text or bytes", async () => {
    const { standIn, seen, listen, emptied } = await open();
    const utf16 = Buffer.from('\uFEFF{"a":1}', "utf16le");
    for (const body of ['\uFEFF{"a":1}\r\n', "{oops", Buffer.from([0xff, 0x00]), utf16]) standIn.enqueue("work", body);
    listen();
    await emptied();
    expect(seen.map(({ body }) => body)).toEqual([{ a: 1 }, "{oops", Buffer.from([0xff, 0x00]), utf16]);
  });

  test("a handler that outlasts its lock keeps it", async () => {
    const { bus, seen, listen, emptied } = await open({ lockMs: 4000 });
    listen(() => sleep(4500));
    await bus.queue.send(jobs(1));
    await emptied();
    expect(seen).toHaveLength(1);
  });

  test.each(["loseLocks", "cutConnections"] as const)("after %s, the work comes again and ends", async (fault) => {
    const { standIn, bus, seen, listen, emptied } = await open();
    const { open: release, opened } = gate();
    listen(() => opened);
    await bus.queue.send(jobs(5));
    await expect.poll(() => seen.length).toBe(5);
    standIn[fault]("work");
    await expect
      .poll(() => seen.filter(({ deliveryCount }) => deliveryCount === 2).length)
      .toBe(5)
      .finally(release);
    await emptied();
    await bus.queue.send(jobs(1));
    await emptied();
    expect(seen).toHaveLength(11);
    expect(standIn.deadLetters("work")).toEqual([]);
  });

  test("the work of an instance that is killed goes to another", async () => {
    const { standIn, bus, seen, listen, emptied } = await open({ lockMs: 300_000 });
    await bus.queue.send(jobs(1));
    const script = `
      import { openServiceBus } from ${JSON.stringify(new URL("../../shared/backends/azure/bus.ts", import.meta.url))};
      import { systemRuntime } from ${JSON.stringify(new URL("../../shared/runtime/system.ts", import.meta.url))};
      const bus = openServiceBus(systemRuntime(), { target: ${JSON.stringify(standIn.connectionString)} });
      bus.subscribe("work", () => process.kill(process.pid, "SIGKILL"));`;
    const args = ["--import", "tsx", "--input-type=module", "--eval", script];
    expect(await startProcess({ name: "An instance", command: process.execPath, args }).exited).toBe("SIGKILL");
    listen();
    await emptied();
    expect(seen).toMatchObject([{ deliveryCount: 2 }]);
  });

  test("dropped, repeated and reordered messages reach the handler as the bus gives them", async () => {
    const { standIn, bus, seen, listen, emptied } = await open();
    standIn.dropNext("work");
    standIn.duplicateNext("work");
    standIn.reorder("work");
    await bus.queue.send(jobs(3));
    listen();
    await emptied();
    expect(seen.map(({ body }) => body.job)).toEqual(["job00002", "job00001", "job00001"]);
  });

  test.each([1, 128])("a drain settles the %i messages under way", async (count) => {
    const { standIn, bus, seen, listen } = await open();
    const { open: release, opened } = gate();
    const subscription = listen(() => opened);
    await bus.queue.send(jobs(count));
    await expect.poll(() => seen.length).toBe(count);
    setTimeout(release, 400);
    await subscription.drain();
    expect(standIn.messages("work")).toEqual([]);
  });

  test("closing ends even when the bus is gone", async () => {
    const { standIn, bus, seen, listen } = await open();
    listen();
    await bus.queue.send(jobs(1));
    await expect.poll(() => seen.length).toBe(1);
    await standIn.stop();
    await timeToNotice();
    await expect(bus.queue.send(jobs(1))).rejects.toMatchObject({ code: "QueueUnavailable" });
    await expect(bus.close()).resolves.toBeUndefined();
  });
});

describe("checking", () => {
  test("a check touches no message, and names an entity that is missing", async () => {
    const { standIn, bus } = await open({ queues: ["work", "requests"] });
    await bus.queue.send(jobs(1));
    for (const entity of ["work", "requests", "events"] as const) await bus.check(entity);
    await expect(bus.check("vault-events")).rejects.toThrow(/'vault-events'.*MessagingEntityNotFound.*Create it/);
    expect(standIn.messages("work")).toMatchObject([{ failedDeliveries: 0 }]);
    expect(standIn.sent("events")).toBe(0);
  });

  test.each([
    "",
    "not a host",
    "SharedAccessKey=hunter2",
    "Endpoint=sb://127.0.0.1;SharedAccessKey=hunter2",
    "Endpoint=sb://127.0.0.1;SharedAccessKeyName=k;SharedAccessKey=hunter2;EntityPath=work",
  ])("the setting %j is refused by name, and not quoted", (target) => {
    expect(() => openServiceBus(systemRuntime(), { target, credential: noCredential })).toThrow(
      /^FLEETSYNC_SERVICEBUS (?!.*hunter2)/,
    );
  });
});
