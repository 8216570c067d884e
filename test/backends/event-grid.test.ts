import { expect, onTestFinished, test } from "vitest";
import { eventGridSink } from "../../shared/backends/azure/event-grid.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { startEventGridTopic } from "../support/event-grid.ts";
import { cloudEvent, noCredential, numberedKeys } from "./support.ts";

async function open(key?: string) {
  const topic = await startEventGridTopic();
  onTestFinished(() => topic.stop());
  return {
    topic,
    sink: eventGridSink(systemRuntime(), { url: topic.url, key: key ?? topic.key, credential: noCredential }),
  };
}

test("events arrive unchanged, in batches that the topic takes", async () => {
  const { topic, sink } = await open();
  const events = numberedKeys("event", 50).map((id) => cloudEvent(id, { text: "€".repeat(15_000) }));
  await sink.publish([]);
  await sink.publish(events);
  expect(topic.events).toEqual(events);
  expect(topic.requests).toHaveLength(3);
});

test("a busy topic is asked once, and gets the same id when the event is offered again", async () => {
  const { topic, sink } = await open();
  topic.failNext(1);
  await expect(sink.publish([cloudEvent("a")])).rejects.toMatchObject({ transient: true, retryAfterMs: 30_000 });
  expect(topic.requests).toHaveLength(1);
  await sink.publish([cloudEvent("a")]);
  expect(topic.events).toEqual([cloudEvent("a")]);
});

test("a wrong key is reported with its remedy, and is not quoted", async () => {
  const { sink } = await open("hunter2");
  await expect(sink.publish([cloudEvent("a")])).rejects.toThrow(/^(?!.*hunter2).*401.*FLEETSYNC_EVENTGRID_KEY/);
});
