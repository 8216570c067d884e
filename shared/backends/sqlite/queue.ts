import type { MessageHandler, OutgoingMessage, Queue, Subscription } from "../../engine/index.ts";
import { backoffMs, type Backoff } from "../../runtime/backoff.ts";
import type { Runtime, Timer } from "../../runtime/runtime.ts";

const MAX_HANDLERS = 256;
/** A longer delay overflows `setTimeout`, which then fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;
/** A handler rejects when the engine could not store its own retry, so only the queue can bring that job back soon. */
const REDELIVERY: Backoff = { firstMs: 100, longestMs: 30_000 };

interface Message {
  json: string;
  deliveryCount: number;
}

/**
 * The work queue of a single process, for one subscriber. It lives in memory only: job rows in the store are the
 * durable fact, and the engine sends them again at start-up. For the same reason it keeps no dead letters.
 */
export class LocalQueue implements Queue {
  readonly #runtime: Runtime;
  /** A set, because it keeps order and gives up its first item cheaply at any size. */
  readonly #ready = new Set<Message>();
  readonly #timers = new Set<Timer>();
  readonly #running = new Set<Promise<void>>();
  #handler: MessageHandler | undefined;
  #dispatchDue = false;
  #drained = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  async send(messages: readonly OutgoingMessage[]): Promise<void> {
    for (const { body, notBeforeMs = 0 } of messages) {
      this.#schedule({ json: JSON.stringify(body), deliveryCount: 1 }, notBeforeMs);
    }
  }

  /** Messages sent before this call wait for it. After `drain`, whatever waits or is sent is dropped. */
  subscribe(handler: MessageHandler): Subscription {
    this.#handler = handler;
    this.#dispatchSoon();
    return { drain: () => this.#drain() };
  }

  #schedule(message: Message, notBeforeMs: number): void {
    if (this.#drained) return;
    const waitMs = notBeforeMs - this.#runtime.nowMs();
    if (waitMs > 0) {
      // The clock is read again when the timer fires, which covers both a very long wait and an early timer.
      const wake = (): void => {
        this.#timers.delete(timer);
        this.#schedule(message, notBeforeMs);
      };
      const timer = this.#runtime.setTimer(Math.min(waitMs, MAX_TIMER_MS), wake);
      this.#timers.add(timer);
    } else {
      this.#ready.add(message);
      this.#dispatchSoon();
    }
  }

  /** On a macrotask, so that a chain of jobs over the synchronous store cannot starve the network. */
  #dispatchSoon(): void {
    if (this.#dispatchDue || this.#ready.size === 0) return;
    this.#dispatchDue = true;
    this.#runtime.nextTurn(() => {
      this.#dispatchDue = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    const handler = this.#handler;
    if (!handler) return;
    for (const message of [...take(this.#ready, MAX_HANDLERS - this.#running.size)]) {
      const run = this.#deliver(message, handler).finally(() => {
        this.#running.delete(run);
        this.#dispatchSoon();
      });
      this.#running.add(run);
    }
  }

  async #deliver({ json, deliveryCount }: Message, handler: MessageHandler): Promise<void> {
    try {
      await handler({ body: JSON.parse(json), deliveryCount });
    } catch {
      const delayMs = backoffMs(REDELIVERY, deliveryCount - 1);
      this.#schedule({ json, deliveryCount: deliveryCount + 1 }, this.#runtime.nowMs() + delayMs);
    }
  }

  async #drain(): Promise<void> {
    this.#drained = true;
    this.#ready.clear();
    for (const timer of this.#timers) timer.cancel();
    this.#timers.clear();
    await Promise.all(this.#running);
  }
}

function* take<Item>(items: Set<Item>, count: number): Generator<Item> {
  for (const item of items) {
    if (count-- <= 0) return;
    items.delete(item);
    yield item;
  }
}
