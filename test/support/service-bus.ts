import { once } from "node:events";
import type { AddressInfo, Socket } from "node:net";
import rhea, { type Message } from "rhea";
import type { KeyPair } from "../../sandbox/system/tls.ts";
import { EVENTS_TOPIC, QUEUE_NAMES } from "../../shared/backends/azure/names.ts";
import { Entity, type EntityOptions, type Stored } from "./service-bus-entity.ts";
import { listenForTokens } from "./service-bus-tokens.ts";
import { amqpContainer, type Broker } from "./service-bus-wire.ts";

export type ServiceBusStandIn = Awaited<ReturnType<typeof startServiceBus>>;

/** The one subscription of the topic, which gets every event. */
export const EVENTS_SUBSCRIPTION = "all";

/** Gives the delay of each copy to deliver, so none loses the message. Gives nothing to leave the message alone. */
type Interceptor = (name: string, message: Message) => number[] | undefined;

interface Options extends Partial<EntityOptions> {
  /** Default: the queues that fleetsync reads. */
  queues?: readonly string[];
}

/**
 * A stand-in for a Service Bus namespace, which the official SDK drives over AMQP on loopback. Its controls take a
 * queue's name or the topic's, which stands for its subscription. It checks no key and has no sessions.
 */
export async function startServiceBus({ queues = QUEUE_NAMES, lockMs = 60_000, maxDeliveryCount = 10 }: Options = {}) {
  const lanes = new Map(
    [...queues, EVENTS_TOPIC].map((name) => {
      const entity = new Entity({ lockMs, maxDeliveryCount });
      return [name, { entity, sent: 0, transfers: 0, drops: 0, duplicates: 0 }];
    }),
  );
  const receivable = new Map<string, Entity>();
  for (const [name, { entity }] of lanes) {
    const path = name === EVENTS_TOPIC ? `${name}/subscriptions/${EVENTS_SUBSCRIPTION}` : name;
    receivable.set(path, entity).set(`${path}/$deadletterqueue`, entity.deadLetters!);
  }
  function lane(name: string) {
    const found = lanes.get(name);
    if (!found) throw new Error(`The Service Bus stand-in has no entity '${name}'.`);
    return found;
  }

  let throttledSends = 0;
  let interceptor: Interceptor | undefined;
  const broker: Broker = {
    exists: (path) => lanes.has(path) || receivable.has(path.toLowerCase()),
    entity: (path) => receivable.get(path.toLowerCase()),
    entities: () => [...receivable.values()],
    accept(path, messages) {
      if (throttledSends-- > 0) return undefined;
      const target = lane(path);
      target.transfers++;
      target.sent += messages.length;
      return messages.map((message) => {
        const delaysMs = interceptor?.(path, { ...message, body: bodyOf(message) });
        for (const ms of delaysMs ?? []) setTimeout(() => target.entity.enqueue(message), ms).unref();
        if (delaysMs || target.drops-- > 0) return 0;
        if (target.duplicates-- > 0) target.entity.enqueue(message);
        return target.entity.enqueue(message);
      });
    },
  };

  const sockets = new Set<Socket>();
  const server = amqpContainer(broker).listen({ host: "127.0.0.1", port: 0 });
  server.on("connection", (socket: Socket) => {
    sockets.add(socket.setNoDelay());
    socket.once("close", () => sockets.delete(socket));
  });
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  /** With an error, as rhea does not notice a socket that is merely destroyed. */
  const cutConnections = () => sockets.forEach((socket) => socket.destroy(new Error("The connection was cut.")));

  return {
    connectionString: `Endpoint=sb://127.0.0.1:${port};SharedAccessKeyName=test;SharedAccessKey=test;UseDevelopmentEmulator=true`,
    listenForTokens: (tls: KeyPair) => listenForTokens(broker, tls),
    /** How many messages clients have sent to the entity. */
    sent: (name: string) => lane(name).sent,
    /** How many sends carried them, a batch being one. */
    transfers: (name: string) => lane(name).transfers,
    /** What the entity holds, be it ready, locked or scheduled. */
    messages: (name: string) => lane(name).entity.held.map(describe),
    deadLetters: (name: string) => lane(name).entity.deadLetters!.held.map(describe),
    /** Adds a message as another system would: bytes and text as they are, anything else as JSON. */
    enqueue(name: string, body: unknown) {
      const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
      lane(name).entity.enqueue({ body: rhea.message.data_section(bytes) });
    },
    /** Hears every message that a client sends, with its body decoded, and may decide its fate. */
    intercept: (hear: Interceptor) => void (interceptor = hear),
    /** Acknowledges the next messages and loses them. */
    dropNext: (name: string, count = 1) => void (lane(name).drops = count),
    duplicateNext: (name: string, count = 1) => void (lane(name).duplicates = count),
    /** From now on `pick` chooses the next of the ready messages by index. Default: the newest. */
    reorder: (name: string, pick = (count: number) => count - 1) => void (lane(name).entity.pick = pick),
    /** Ends every lock now, as if it had expired. Gives their number. */
    loseLocks: (name: string) => lane(name).entity.releaseLocks(() => true),
    /** Refuses the next sends as busy; 0 mends it. */
    throttleSends: (count: number) => void (throttledSends = count),
    cutConnections,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      cutConnections();
      await closed;
      for (const entity of receivable.values()) entity.stop();
    },
  };
}

function describe({ message, failedDeliveries }: Stored) {
  return {
    body: bodyOf(message),
    messageId: message.message_id,
    contentType: message.content_type,
    failedDeliveries,
    reason: message.application_properties?.DeadLetterReason as string | undefined,
    description: message.application_properties?.DeadLetterErrorDescription as string | undefined,
  };
}

function bodyOf({ body }: Message): any {
  const text = String(body?.content ?? body);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
