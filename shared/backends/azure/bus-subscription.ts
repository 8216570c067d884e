import { setMaxListeners } from "node:events";
import type { ServiceBusClient, ServiceBusReceivedMessage, ServiceBusReceiver } from "@azure/service-bus";
import pLimit from "p-limit";
import type { Logger } from "../../common/log.ts";
import type { MessageHandler, Settlement, Subscription } from "../../engine/index.ts";
import type { Runtime, Timer } from "../../runtime/runtime.ts";
import { sleep } from "../../runtime/waiting.ts";
import { queueUnavailable } from "./bus-errors.ts";
import { decodeBody, redeliveryPauseMs } from "./deliveries.ts";

const MAX_HANDLERS = 128;
const MAX_LOCK_RENEWAL_MS = 30 * 60_000;
/** So that a clock which runs ahead does not renew without pause. */
const SHORTEST_RENEWAL_MS = 100;
/** The service's limit on a dead letter's reason and on its description. */
const MAX_DEAD_LETTER_TEXT = 4096;

type Outcome = Settlement | { kind: "abandon" };

/** Receives a queue's messages under renewed locks. The SDK reconnects by itself, for as long as it takes. */
export class BusSubscription implements Subscription {
  readonly #runtime: Runtime;
  readonly #queueName: string;
  readonly #handler: MessageHandler;
  readonly #log: Logger | undefined;
  readonly #receiver: ServiceBusReceiver;
  readonly #stream: { close(): Promise<void> };
  /** The SDK's own limit is not enough: it grants its full credit again on each new connection. */
  readonly #limit = pLimit(MAX_HANDLERS);
  readonly #running = new Set<Promise<void>>();
  readonly #draining = new AbortController();
  #drained: Promise<void> | undefined;

  constructor(
    runtime: Runtime,
    client: ServiceBusClient,
    queueName: string,
    handler: MessageHandler,
    log: Logger | undefined,
  ) {
    this.#runtime = runtime;
    this.#queueName = queueName;
    this.#handler = handler;
    this.#log = log;
    setMaxListeners(0, this.#draining.signal);
    this.#receiver = client.createReceiver(queueName, {
      receiveMode: "peekLock",
      // The SDK's own renewal keeps for ever each message that loses its connection, and that connection with it.
      maxAutoLockRenewalDurationInMs: 0,
      skipParsingBodyAsJson: true,
    });
    this.#stream = this.#receiver.subscribe(
      { processMessage: (message) => this.#receive(message), processError: async ({ error }) => this.#warn(error) },
      // The signal ends the SDK's attempts to connect, which a drain would otherwise wait for.
      { autoCompleteMessages: false, maxConcurrentCalls: MAX_HANDLERS, abortSignal: this.#draining.signal },
    );
  }

  drain(): Promise<void> {
    return (this.#drained ??= this.#drain());
  }

  async #drain(): Promise<void> {
    this.#draining.abort();
    await this.#stream.close().catch((error) => this.#warn(error));
    while (this.#running.size > 0) await Promise.all(this.#running);
    await this.#receiver.close().catch((error) => this.#warn(error));
  }

  #receive(message: ServiceBusReceivedMessage): Promise<void> {
    const stopRenewing = this.#keepLocked(message);
    const run = this.#limit(() => this.#handle(message))
      .finally(stopRenewing)
      .then((outcome) => this.#settle(message, outcome))
      // A message that could not be settled comes again when its lock ends, and handlers are safe to repeat.
      .catch((error) => this.#warn(error))
      .finally(() => this.#running.delete(run));
    this.#running.add(run);
    return run;
  }

  /** Renews the lock when half of its time has gone, until the function that this gives is called. */
  #keepLocked(message: ServiceBusReceivedMessage): () => void {
    let endMs = this.#runtime.nowMs() + MAX_LOCK_RENEWAL_MS;
    let timer: Timer | undefined;
    const renew = (): void => {
      if (!lostItsConnection(message))
        this.#receiver.renewMessageLock(message).then(plan, (error) => this.#warn(error));
    };
    const plan = (lockedUntil: Date | undefined): void => {
      if (!lockedUntil || lockedUntil.getTime() >= endMs) return;
      const delayMs = Math.max((lockedUntil.getTime() - this.#runtime.nowMs()) / 2, SHORTEST_RENEWAL_MS);
      timer = this.#runtime.setTimer(delayMs, renew, { background: true });
    };
    plan(message.lockedUntilUtc);
    return () => {
      endMs = 0;
      timer?.cancel();
    };
  }

  async #handle(message: ServiceBusReceivedMessage): Promise<Outcome> {
    const { signal } = this.#draining;
    if (signal.aborted) return { kind: "abandon" };
    // AMQP counts the deliveries before this one.
    const deliveryCount = (message.deliveryCount ?? 0) + 1;
    try {
      return await this.#handler({ body: decodeBody(message.body), deliveryCount });
    } catch (error) {
      this.#log?.warn("A message will be delivered again.", { queue: this.#queueName, deliveryCount, error });
      await sleep(this.#runtime, redeliveryPauseMs(deliveryCount), signal);
      return { kind: "abandon" };
    }
  }

  async #settle(message: ServiceBusReceivedMessage, outcome: Outcome): Promise<void> {
    // The SDK gives neighbouring messages that are settled in one tick the outcome of the first, so each gets its own.
    await new Promise<void>((resolve) => this.#runtime.nextTurn(resolve));
    // Its lock ended with its connection. The SDK would write to the dead socket, and wait out each of its retries.
    if (lostItsConnection(message)) return;
    if (outcome.kind === "complete") return this.#receiver.completeMessage(message);
    if (outcome.kind === "abandon") return this.#receiver.abandonMessage(message);
    return this.#receiver.deadLetterMessage(message, {
      deadLetterReason: outcome.reason.slice(0, MAX_DEAD_LETTER_TEXT),
      deadLetterErrorDescription: outcome.description.slice(0, MAX_DEAD_LETTER_TEXT),
    });
  }

  #warn(cause: unknown): void {
    if (this.#draining.signal.aborted && (cause as Error | undefined)?.name === "AbortError") return;
    this.#log?.warn("Service Bus reported a fault.", { error: queueUnavailable(this.#queueName, cause) });
  }
}

/** The SDK's types leave out the AMQP delivery. Should it ever be gone, settling is merely slow to fail. */
function lostItsConnection(message: ServiceBusReceivedMessage): boolean {
  const { delivery } = message as { delivery?: { link?: { connection?: { is_open?(): boolean } } } };
  return delivery?.link?.connection?.is_open?.() === false;
}
