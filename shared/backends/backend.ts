import type { EventSink, Keyring, MessageHandler, Queue, Store, Subscription } from "../engine/index.ts";

export type QueueName = "work" | "requests" | "vault-events";

/** By the name of the queue. Only the Azure backend has any but `work`. */
export type Handlers = Record<QueueName, MessageHandler>;

/** Where one installation keeps its state and its messages. */
export interface Backend {
  store: Store;
  queue: Queue;
  /** Whether messages outlive the process. If not, the host sends all stored work again when it starts. */
  durableQueue: boolean;
  sinks: EventSink[];
  keyring: Keyring;
  /** For a host that receives messages itself. The Functions host has triggers instead. */
  consume(handlers: Handlers): Subscription;
  close(): Promise<void>;
}
