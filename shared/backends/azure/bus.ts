import {
  RetryMode,
  ServiceBusAdministrationClient,
  ServiceBusClient,
  type ServiceBusMessage,
  type ServiceBusSender,
} from "@azure/service-bus";
import { FleetsyncError } from "../../common/errors.ts";
import type { Logger } from "../../common/log.ts";
import type {
  CloudEvent,
  EventSink,
  MessageHandler,
  OutgoingMessage,
  Queue,
  Subscription,
} from "../../engine/index.ts";
import { isLoopback } from "../../providers/net/address.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { timeoutSignal } from "../../runtime/waiting.ts";
import type { BusInspection, QueueName } from "../backend.ts";
import { BUS_SETTING, queueUnavailable } from "./bus-errors.ts";
import { BusSubscription } from "./bus-subscription.ts";
import type { SendNotice } from "./dead-letters.ts";
import { failureOf } from "./failures.ts";
import { EVENTS_TOPIC, WORK_QUEUE, type EntityName } from "./names.ts";
import { connectionFields, invalidSetting, parseUrl, type AzureTarget } from "./targets.ts";

/**
 * The SDK reopens a link that the service has closed within these retries, and uses them to settle messages too, which
 * no job stands behind. They are brief, where its default is 30 s between tries: the outbox sends again what fails here.
 */
const RETRY_OPTIONS = {
  mode: RetryMode.Exponential,
  maxRetries: 3,
  retryDelayInMs: 100,
  maxRetryDelayInMs: 10_000,
  timeoutInMs: 10_000,
};
const CALL_TIMEOUT_MS = 20_000;
const MAX_MESSAGE_ID_LENGTH = 128;

export interface ServiceBus extends BusInspection {
  queue: Queue;
  events: EventSink;
  sendNotice: SendNotice;
  subscribe(queueName: QueueName, handler: MessageHandler): Subscription;
  /** Drains the subscriptions, then disconnects. */
  close(): Promise<void>;
}

/** Connects on first use. `log` hears of faults that the subscriptions ride out. */
export function openServiceBus(runtime: Runtime, { log, ...target }: AzureTarget & { log?: Logger }): ServiceBus {
  const client = createClient(target);
  const work = client.createSender(WORK_QUEUE);
  const events = client.createSender(EVENTS_TOPIC);
  const subscriptions: Subscription[] = [];
  return {
    queue: { send: (messages) => sendWork(runtime, work, messages) },
    events: {
      name: "servicebus",
      publish: (published) =>
        sendInBatches(
          runtime,
          events,
          published.map((event) => toEventMessage(runtime, event)),
        ),
    },
    sendNotice: (deadLetter) => sendInBatches(runtime, work, [jsonMessage(runtime, { deadLetter })]),
    subscribe(queueName, handler) {
      const subscription = new BusSubscription(runtime, client, queueName, handler, log);
      subscriptions.push(subscription);
      return subscription;
    },
    check: (entityName) => checkEntity(runtime, client, entityName),
    countDeadLetters: (queueName, limit) => countDeadLetters(runtime, client, queueName, limit),
    mayReadLength: (queueName) => mayReadLength(runtime, target, queueName),
    async send(queueName, body) {
      const sender = client.createSender(queueName);
      await sendInBatches(runtime, sender, [jsonMessage(runtime, body)]).finally(() =>
        sender.close().catch(() => undefined),
      );
    },
    async close() {
      await Promise.all(subscriptions.map((subscription) => subscription.drain()));
      await client.close();
    },
  };
}

async function sendWork(
  runtime: Runtime,
  sender: ServiceBusSender,
  messages: readonly OutgoingMessage[],
): Promise<void> {
  const nowMs = runtime.nowMs();
  const all = messages.map(({ body, notBeforeMs = 0 }) => ({
    ...jsonMessage(runtime, body),
    ...(notBeforeMs > nowMs && { scheduledEnqueueTimeUtc: new Date(Math.ceil(notBeforeMs)) }),
  }));
  // A batch's envelope copies its first message's schedule, so work that is due now travels apart.
  const due = all.filter((message) => !message.scheduledEnqueueTimeUtc);
  const scheduled = all.filter((message) => message.scheduledEnqueueTimeUtc);
  await sendInBatches(runtime, sender, due);
  await sendInBatches(runtime, sender, scheduled);
}

function jsonMessage(runtime: Runtime, body: object): ServiceBusMessage {
  // Never the job's id: were duplicate detection on, it would silently drop a job that is sent again.
  return { body, contentType: "application/json", messageId: runtime.randomUuid() };
}

function toEventMessage(runtime: Runtime, event: CloudEvent): ServiceBusMessage {
  return {
    body: event,
    contentType: "application/cloudevents+json; charset=utf-8",
    messageId: event.id.length <= MAX_MESSAGE_ID_LENGTH ? event.id : runtime.randomUuid(),
    subject: event.type,
  };
}

/** A message that fits in no batch is reported last, so that it holds up none of the others. */
async function sendInBatches(runtime: Runtime, sender: ServiceBusSender, messages: ServiceBusMessage[]): Promise<void> {
  let oversized: ServiceBusMessage | undefined;
  try {
    for (let next = 0; next < messages.length;) {
      const options = { abortSignal: timeoutSignal(runtime, CALL_TIMEOUT_MS) };
      const batch = await sender.createMessageBatch(options);
      for (const message of messages.slice(next)) if (!batch.tryAddMessage(message)) break;
      if (batch.count > 0) await sender.sendMessages(batch, options);
      else oversized = messages[next];
      next += Math.max(batch.count, 1);
    }
  } catch (error) {
    throw queueUnavailable(sender.entityPath, error);
  }
  if (!oversized) return;
  throw new FleetsyncError("MessageTooLarge", {
    problem: `The message '${String(oversized.messageId)}' is larger than '${sender.entityPath}' allows.`,
  });
}

async function checkEntity(runtime: Runtime, client: ServiceBusClient, entityName: EntityName): Promise<void> {
  const options = { abortSignal: timeoutSignal(runtime, CALL_TIMEOUT_MS) };
  const sender = entityName === WORK_QUEUE || entityName === EVENTS_TOPIC ? client.createSender(entityName) : undefined;
  const receiver = entityName === EVENTS_TOPIC ? undefined : client.createReceiver(entityName);
  try {
    // Making a batch opens the link, since it needs the entity's size limit.
    await sender?.createMessageBatch(options);
    await receiver?.peekMessages(1, options);
  } catch (error) {
    throw queueUnavailable(entityName, error);
  } finally {
    await Promise.allSettled([sender?.close(), receiver?.close()]);
  }
}

async function countDeadLetters(
  runtime: Runtime,
  client: ServiceBusClient,
  queueName: QueueName,
  limit: number,
): Promise<number> {
  const receiver = client.createReceiver(queueName, { subQueueType: "deadLetter" });
  try {
    return (await receiver.peekMessages(limit, { abortSignal: timeoutSignal(runtime, CALL_TIMEOUT_MS) })).length;
  } catch (error) {
    throw queueUnavailable(queueName, error);
  } finally {
    await receiver.close().catch(() => undefined);
  }
}

async function mayReadLength(
  runtime: Runtime,
  { target, credential }: AzureTarget,
  queueName: QueueName,
): Promise<boolean | undefined> {
  if (connectionFields(target.trim())) return undefined;
  const client = new ServiceBusAdministrationClient(namespaceHost(target.trim()), credential(), {
    retryOptions: { maxRetries: 0 },
  });
  try {
    await client.getQueueRuntimeProperties(queueName, { abortSignal: timeoutSignal(runtime, CALL_TIMEOUT_MS) });
    return true;
  } catch (error) {
    const { status } = failureOf(error);
    if (status === 401 || status === 403) return false;
    throw queueUnavailable(queueName, error);
  }
}

function createClient({ target, credential }: AzureTarget): ServiceBusClient {
  const text = target.trim();
  const options = { retryOptions: { ...RETRY_OPTIONS } };
  const fields = connectionFields(text);
  if (!fields) return new ServiceBusClient(namespaceHost(text), credential(), options);

  const endpoint = parseUrl(BUS_SETTING, fields.get("endpoint") ?? "");
  if (fields.has("entitypath")) throw invalidSetting(BUS_SETTING, "must be for a namespace, with no EntityPath");
  if (fields.has("usedevelopmentemulator") && !isLoopback(endpoint)) {
    throw invalidSetting(BUS_SETTING, "may use UseDevelopmentEmulator, which turns TLS off, only on loopback");
  }
  try {
    return new ServiceBusClient(text, options);
  } catch {
    throw invalidSetting(BUS_SETTING, "is not a Service Bus connection string with a key or a signature");
  }
}

/** Azure shows a namespace as a host name, as `sb://host/` and as `https://host:443/`. Only a local one has a port of its own. */
function namespaceHost(text: string): string {
  if (/^localhost:\d{1,5}$/.test(text)) return text;
  const host = /^(?:(?:sb|amqps|https):\/\/)?([a-z0-9-]+(?:\.[a-z0-9-]+)+)(?::443|:5671)?\/?$/i.exec(text)?.[1];
  if (host) return host.toLowerCase();
  throw invalidSetting(BUS_SETTING, "must be a host such as NAME.servicebus.windows.net, or a connection string");
}
