import { randomBytes } from "node:crypto";
import type { Message } from "rhea";

export interface EntityOptions {
  lockMs: number;
  maxDeliveryCount: number;
}

export interface Stored {
  message: Message;
  sequenceNumber: number;
  enqueuedAt: Date;
  /** Deliveries that were abandoned or lost their lock. */
  failedDeliveries: number;
}

export interface Lock {
  token: string;
  stored: Stored;
  consumer: Consumer;
  until: Date;
  timer?: NodeJS.Timeout;
}

export interface Consumer {
  /** Locks are released when their connection ends. */
  connection: object;
  hasCredit(): boolean;
  deliver(lock: Lock): void;
}

export type Disposition =
  { kind: "complete" } | { kind: "abandon" } | { kind: "deadLetter"; reason?: string; description?: string };

const MAX_TIMER_MS = 2 ** 31 - 1;

/** A queue, a subscription or a dead-letter queue of the Service Bus stand-in. It knows nothing of the wire. */
export class Entity {
  readonly ready: Stored[] = [];
  readonly scheduled = new Map<Stored, NodeJS.Timeout>();
  readonly locks = new Map<string, Lock>();
  readonly consumers = new Set<Consumer>();
  readonly deadLetters: Entity | undefined;
  /** Chooses which of the ready messages goes next. */
  pick = (_count: number) => 0;
  readonly #options: EntityOptions;
  #sequenceNumber = 0;
  #dispatchDue = false;

  constructor(options: EntityOptions, { isDeadLetterQueue = false } = {}) {
    this.#options = options;
    if (!isDeadLetterQueue) this.deadLetters = new Entity(options, { isDeadLetterQueue: true });
  }

  /** Everything not yet settled, oldest first. */
  get held(): Stored[] {
    const locked = [...this.locks.values()].map(({ stored }) => stored);
    return [...this.ready, ...locked, ...this.scheduled.keys()].sort((a, b) => a.sequenceNumber - b.sequenceNumber);
  }

  enqueue(message: Message) {
    const stored = { message, sequenceNumber: ++this.#sequenceNumber, enqueuedAt: new Date(), failedDeliveries: 0 };
    this.#makeReadyAt(stored, Number(message.message_annotations?.["x-opt-scheduled-enqueue-time"] ?? 0));
    return stored.sequenceNumber;
  }

  /** False when the lock has been lost. */
  settle(token: string, disposition: Disposition) {
    const lock = this.locks.get(token);
    if (!lock) return false;
    clearTimeout(lock.timer);
    this.locks.delete(token);
    if (disposition.kind === "deadLetter") this.#deadLetter(lock.stored, disposition.reason, disposition.description);
    if (disposition.kind === "abandon") this.#requeue(lock.stored);
    return true;
  }

  /** The new expiry, unless the lock has been lost. */
  renew(token: string) {
    const lock = this.locks.get(token);
    if (!lock) return undefined;
    clearTimeout(lock.timer);
    lock.until = new Date(Date.now() + this.#options.lockMs);
    lock.timer = setTimeout(() => this.settle(token, { kind: "abandon" }), this.#options.lockMs).unref();
    return lock.until;
  }

  releaseLocks(which: (lock: Lock) => boolean) {
    const released = [...this.locks.values()].filter(which);
    for (const { token } of released) this.settle(token, { kind: "abandon" });
    return released.length;
  }

  dispatchSoon() {
    if (this.#dispatchDue) return;
    this.#dispatchDue = true;
    setImmediate(() => {
      this.#dispatchDue = false;
      this.#dispatch();
    });
  }

  stop() {
    for (const timer of this.scheduled.values()) clearTimeout(timer);
    for (const { timer } of this.locks.values()) clearTimeout(timer);
    this.consumers.clear();
  }

  #dispatch() {
    while (this.ready.length > 0) {
      const consumer = [...this.consumers].find((candidate) => candidate.hasCredit());
      if (!consumer) return;
      // To the back of the line, so that competing consumers share the work.
      this.consumers.delete(consumer);
      this.consumers.add(consumer);
      const [stored] = this.ready.splice(this.pick(this.ready.length), 1);
      const lock = { token: randomBytes(16).toString("hex"), stored: stored!, consumer, until: new Date() };
      this.locks.set(lock.token, lock);
      this.renew(lock.token);
      consumer.deliver(lock);
    }
  }

  #makeReadyAt(stored: Stored, atMs: number) {
    const waitMs = Math.min(atMs - Date.now(), MAX_TIMER_MS);
    if (waitMs > 0) {
      this.scheduled.set(stored, setTimeout(() => this.#makeReadyAt(stored, atMs), waitMs).unref());
      return;
    }
    this.scheduled.delete(stored);
    this.ready.push(stored);
    this.dispatchSoon();
  }

  #requeue(stored: Stored) {
    if (++stored.failedDeliveries >= this.#options.maxDeliveryCount && this.deadLetters) {
      return this.#deadLetter(stored, "MaxDeliveryCountExceeded", "The message was delivered too many times.");
    }
    this.ready.unshift(stored);
    this.dispatchSoon();
  }

  #deadLetter({ message }: Stored, DeadLetterReason?: string, DeadLetterErrorDescription?: string) {
    const application_properties = { ...message.application_properties, DeadLetterReason, DeadLetterErrorDescription };
    this.deadLetters?.enqueue({ ...message, application_properties });
  }
}
