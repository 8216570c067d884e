import type { Clock, Process } from "../kernel/process.ts";
import type { Random } from "../kernel/random.ts";
import { MINUTE, SECOND, type Scheduler } from "../kernel/scheduler.ts";

const LOCK_MS = MINUTE;
/** As Service Bus, which then dead-letters the message. */
const MAX_DELIVERIES = 10;

export interface MessageFault {
  kind: "lose" | "repeat" | "delay";
  rate: number;
  hits: number;
}

export interface Receiver<Body> {
  process: Process;
  /** When it rejects, the message is delivered again. */
  handle(body: Body, deliveryCount: number): Promise<unknown>;
}

/** One queue with competing receivers, scheduled messages, and locks that a crashed or paused receiver loses. */
export class QueueModel<Body> {
  readonly faults = new Set<MessageFault>();

  constructor(
    private readonly scheduler: Scheduler,
    private readonly random: Random,
    /** Scheduled messages go by the broker's clock, and not by their sender's. */
    private readonly clock: Clock,
    private readonly receivers: () => Receiver<Body>[],
  ) {}

  send(body: Body, notBeforeMs = 0): void {
    const fault = [...this.faults].find(({ rate }) => this.random.chance(rate));
    if (fault) fault.hits++;
    if (fault?.kind === "lose") return;
    const lateMs = () => this.random.anyScale(10, 3 * MINUTE);
    // A broker takes a moment to activate a scheduled message, even one whose time has passed by its own clock.
    const isOverdue = notBeforeMs > 0 && notBeforeMs < this.#nowMs() - SECOND;
    const afterMs = fault?.kind === "delay" ? lateMs() : isOverdue ? 2 * SECOND : this.random.between(1, 20);
    this.scheduler.after(afterMs, () => this.#deliver(body, notBeforeMs, 1));
    if (fault?.kind === "repeat") this.scheduler.after(lateMs(), () => this.#deliver(body, notBeforeMs, 1));
  }

  #nowMs(): number {
    return this.scheduler.nowMs + this.clock.offsetMs;
  }

  #deliver(body: Body, notBeforeMs: number, deliveryCount: number): void {
    const { scheduler } = this;
    const ready = this.receivers().filter(({ process }) => process.isAlive && !process.isPaused);
    const waitMs = ready.length === 0 ? 5 * SECOND : notBeforeMs - this.#nowMs();
    if (waitMs > 0)
      return void scheduler.after(Math.ceil(waitMs), () => this.#deliver(body, notBeforeMs, deliveryCount));

    const { process, handle } = this.random.pick(ready);
    let isLocked = true;
    const unlock = (redeliverInMs?: number) => {
      if (isLocked && redeliverInMs !== undefined && deliveryCount < MAX_DELIVERIES) {
        scheduler.after(redeliverInMs, () => this.#deliver(body, 0, deliveryCount + 1));
      }
      isLocked = false;
      lock.cancel();
    };
    const renew = () => (process.isAlive && !process.isPaused ? (lock = scheduler.after(LOCK_MS, renew)) : unlock(0));
    let lock = scheduler.after(LOCK_MS, renew);
    handle(body, deliveryCount).then(
      () => unlock(),
      () => unlock(deliveryCount * SECOND),
    );
  }
}
