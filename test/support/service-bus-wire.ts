import rhea, { type Connection, type Delivery, type EventContext, type Message, type Sender } from "rhea";
import type { Consumer, Disposition, Entity, Lock, Stored } from "./service-bus-entity.ts";

/** What the AMQP side of the stand-in needs from the rest. */
export interface Broker {
  exists(path: string): boolean;
  entity(path: string): Entity | undefined;
  entities(): Entity[];
  /** The messages' sequence numbers, or nothing when the send is throttled. */
  accept(path: string, messages: Message[]): number[] | undefined;
  /** Default: any. */
  takesToken?(token: string): boolean;
  maySend?(path: string): boolean;
}

const MAX_MESSAGE_BYTES = 256 * 1024;
const BATCH_FORMAT = 0x80013700;
const PRESETTLED = 1;
const LOCK_LOST = { condition: "com.microsoft:message-lock-lost", description: "The lock is no longer valid." };
const UNAUTHORIZED = { condition: "amqp:unauthorized-access", description: "A claim is missing." };
const SERVER_BUSY = { condition: "com.microsoft:server-busy", description: "The namespace is being throttled." };
const outcomes = rhea.message as any;

/** Speaks as much of Service Bus's AMQP dialect as the official SDK uses without sessions. */
export function amqpContainer(broker: Broker) {
  const container = rhea.create_container({ autoaccept: false, treat_modified_as_released: false });
  container.sasl_server_mechanisms.enable_anonymous();
  container.on("receiver_open", ({ receiver }: EventContext) => echoAttach(receiver!));
  container.on("sender_open", ({ sender }: EventContext) => {
    echoAttach(sender!);
    const entity = broker.entity(sender!.source.address);
    if (entity) consume(entity, sender!);
  });
  container.on("message", (context: EventContext) => receive(broker, context));
  for (const event of ["disconnected", "connection_close"]) {
    container.on(event, ({ connection }: EventContext) => forgetConnection(broker, connection));
  }
  // A client that is killed halfway through a frame is an ordinary event here.
  for (const event of ["error", "protocol_error"]) container.on(event, () => {});
  return container;
}

function echoAttach(link: any) {
  link.set_source(link.source ?? {});
  link.set_target(link.target ?? {});
  const { snd_settle_mode, rcv_settle_mode } = link;
  Object.assign(link.local.attach, { snd_settle_mode, rcv_settle_mode, max_message_size: MAX_MESSAGE_BYTES });
}

function forgetConnection(broker: Broker, connection: Connection) {
  for (const entity of broker.entities()) {
    for (const consumer of entity.consumers) if (consumer.connection === connection) entity.consumers.delete(consumer);
    entity.releaseLocks(({ consumer }) => consumer.connection === connection);
  }
}

function consume(entity: Entity, sender: Sender) {
  const link = sender as any;
  const tokens = new WeakMap<Delivery, string>();
  // rhea spends credit only when it writes, a tick after `send`, so count here.
  let sent = 0;
  const consumer: Consumer = {
    connection: sender.connection,
    hasCredit: () => sender.is_open() && sender.sendable() && sent < link.delivery_count + link.credit,
    deliver(lock) {
      sent++;
      tokens.set(sender.send(toWire(lock.stored, lock), toDeliveryTag(lock.token)), lock.token);
      if (link.snd_settle_mode === PRESETTLED) entity.settle(lock.token, { kind: "complete" });
    },
  };
  const settleAs = (disposition: Disposition, delivery: Delivery) => {
    const held = entity.settle(tokens.get(delivery)!, disposition);
    inOwnTick(() => {
      delivery.update(true, (held ? outcomes.accepted() : outcomes.rejected({ error: LOCK_LOST })).described());
      // The client settles without a word, and rhea would keep the delivery until its buffer is full.
      (delivery as any).remote_settled = true;
      entity.dispatchSoon();
    });
  };
  entity.consumers.add(consumer);
  sender.on("sendable", () => entity.dispatchSoon());
  sender.on("sender_draining", () => {
    sent = link.delivery_count + link.credit;
    sender.set_drained(true);
  });
  sender.on("sender_close", () => entity.consumers.delete(consumer));
  sender.on("accepted", ({ delivery }: EventContext) => settleAs({ kind: "complete" }, delivery!));
  sender.on("modified", ({ delivery }: EventContext) => settleAs({ kind: "abandon" }, delivery!));
  sender.on("rejected", ({ delivery }: EventContext) => {
    const info = delivery!.remote_state?.error?.info ?? {};
    const reason = { reason: info.DeadLetterReason, description: info.DeadLetterErrorDescription };
    settleAs({ kind: "deadLetter", ...reason }, delivery!);
  });
}

/** rhea gives neighbouring deliveries that are settled in one tick the outcome of the first. */
function inOwnTick(settle: () => void) {
  setImmediate(settle);
}

function toWire({ message, sequenceNumber, enqueuedAt, failedDeliveries }: Stored, lock?: Lock): Message {
  const message_annotations = {
    ...message.message_annotations,
    "x-opt-sequence-number": rhea.types.wrap_long(sequenceNumber),
    "x-opt-enqueued-time": enqueuedAt,
    ...(lock && { "x-opt-locked-until": lock.until }),
  };
  // The SDK cannot renew or settle a message without an id.
  const message_id = message.message_id ?? `message-${sequenceNumber}`;
  return { ...message, message_id, delivery_count: failedDeliveries, message_annotations };
}

/** The tag is the lock token in .NET's byte order for GUIDs. */
function toDeliveryTag(token: string) {
  const tag = Buffer.from(token, "hex");
  tag.subarray(0, 4).reverse();
  tag.subarray(4, 8).swap16();
  return tag;
}

function receive(broker: Broker, context: EventContext) {
  const delivery = context.delivery!;
  const path = context.receiver!.target.address;
  if (path === "$cbs" || path.endsWith("/$management")) {
    delivery.accept();
    const request = context.message!;
    const answer = path === "$cbs" ? putToken(broker, request) : manage(broker, path.replace(/\/[^/]+$/, ""), request);
    return reply(context.connection, request, answer);
  }
  if (broker.maySend?.(path) === false) return inOwnTick(() => delivery.reject(UNAUTHORIZED));
  const messages = delivery.format === BATCH_FORMAT ? unpackBatch(context.message as any) : [context.message!];
  const accepted = broker.accept(path, messages);
  inOwnTick(() => (accepted ? delivery.accept() : delivery.reject(SERVER_BUSY)));
}

function unpackBatch(envelope: Buffer): Message[] {
  const { content, multiple } = decode(envelope).body;
  return (multiple ? content : [content]).map(decode);
}

function decode(encoded: Buffer) {
  return rhea.message.decode(encoded) as unknown as Message;
}

interface Answer {
  status: number;
  condition?: string;
  description?: string;
  body?: unknown;
}

function reply(connection: Connection, request: Message, { status, condition, description, body }: Answer) {
  const link = connection.find_sender((sender: Sender) => sender.is_open() && isReplyLink(sender, request.reply_to));
  const application_properties = {
    // `$cbs` spells it one way, and `$management` the other.
    "status-code": rhea.types.wrap_int(status),
    statusCode: rhea.types.wrap_int(status),
    "status-description": description ?? "OK",
    "error-condition": condition,
  };
  link?.send({ correlation_id: request.message_id, application_properties, body });
}

function isReplyLink(sender: Sender, replyTo: string | undefined) {
  return sender.name === replyTo || sender.target?.address === replyTo;
}

function putToken(broker: Broker, request: Message): Answer {
  const path = String(request.application_properties?.name).replace(/^sb:\/\/[^/]+\/|\/\$management$/g, "");
  if (broker.takesToken?.(String(request.body)) === false) return { status: 401, ...UNAUTHORIZED };
  if (broker.exists(path)) return { status: 200 };
  const description = `The messaging entity '${path}' could not be found. status-code: 404`;
  return { status: 404, condition: "amqp:not-found", description };
}

function manage(broker: Broker, path: string, { application_properties, body }: Message): Answer {
  const entity = broker.entity(path)!;
  const tokens: string[] = (body["lock-tokens"] ?? []).map((token: Buffer) => token.toString("hex"));
  switch (application_properties?.operation) {
    case "com.microsoft:renew-lock": {
      const expirations = tokens.map((token) => entity.renew(token));
      return expirations.includes(undefined) ? { status: 410, ...LOCK_LOST } : { status: 200, body: { expirations } };
    }
    case "com.microsoft:update-disposition": {
      const kind = { completed: "complete", suspended: "deadLetter" }[body["disposition-status"] as string];
      const reason = { reason: body["deadletter-reason"], description: body["deadletter-description"] };
      const held = tokens.every((token) => entity.settle(token, { kind: kind ?? "abandon", ...reason } as Disposition));
      return held ? { status: 200 } : { status: 410, ...LOCK_LOST };
    }
    case "com.microsoft:peek-message": {
      const held = entity.held.filter(({ sequenceNumber }) => sequenceNumber >= body["from-sequence-number"]);
      const messages = held.slice(0, body["message-count"]).map((m) => ({ message: rhea.message.encode(toWire(m)) }));
      return { status: messages.length > 0 ? 200 : 204, body: { messages } };
    }
    case "com.microsoft:schedule-message": {
      const messages = body.messages.map(({ message }: { message: Buffer }) => decode(message));
      const numbers = broker.accept(path, messages);
      if (!numbers) return { status: 503, ...SERVER_BUSY };
      return { status: 200, body: { "sequence-numbers": rhea.types.wrap_array(numbers, 0x81, undefined) } };
    }
    default:
      return { status: 501, condition: "amqp:not-implemented", description: "The stand-in lacks this operation." };
  }
}
