import type { EventSink, Keyring, MessageHandler, Queue, Store, Subscription } from "../engine/index.ts";

export type QueueName = "work" | "requests" | "vault-events";

/** By the name of the queue. Only the Azure backend has any but `work`. */
export type Handlers = Record<QueueName, MessageHandler>;

/** What `fleetsync doctor` asks of a message bus. */
export interface BusInspection {
  /**
   * Resolves if the entity exists and allows what fleetsync does with it, and otherwise rejects with a remedy.
   * It sends and locks nothing.
   */
  check(entityName: QueueName | "events"): Promise<void>;
  /** How many dead letters the queue holds, counted no further than `limit`. It locks none. */
  countDeadLetters(queueName: QueueName, limit: number): Promise<number>;
  /** Whether the service's identity may read the queue's length. Nothing when the service signs in with a key. */
  mayReadLength(queueName: QueueName): Promise<boolean | undefined>;
  send(queueName: QueueName, body: object): Promise<void>;
}

/** Where one installation keeps its state and its messages. */
export interface Backend {
  store: Store;
  queue: Queue;
  /** Whether messages outlive the process. If not, the host sends all stored work again when it starts. */
  durableQueue: boolean;
  sinks: EventSink[];
  keyring: Keyring;
  /** Where the queues are outside the process. */
  bus?: BusInspection;
  /** For a host that receives messages itself. The Functions host has triggers instead. */
  consume(handlers: Handlers): Subscription;
  close(): Promise<void>;
}
