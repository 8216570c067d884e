import type { Runtime } from "../../../shared/runtime/runtime.ts";
import type { Random } from "./random.ts";
import type { Scheduler } from "./scheduler.ts";

/** A wall clock's error. It belongs to a machine, and so outlives the processes that run there. */
export interface Clock {
  offsetMs: number;
}

/**
 * One life of one instance. All that wakes its code goes through `after`, so a crash is a process that is never woken
 * again, and a pause is one that is woken late.
 */
export class Process {
  readonly runtime: Runtime;
  /** Resolves when it crashes. */
  readonly crashed: Promise<void>;
  isAlive = true;
  readonly #scheduler: Scheduler;
  #announceCrash!: () => void;
  #pausedUntilMs = 0;

  constructor(
    readonly name: string,
    scheduler: Scheduler,
    readonly clock: Clock,
    random: Random,
  ) {
    this.#scheduler = scheduler;
    this.crashed = new Promise((resolve) => (this.#announceCrash = resolve));
    const startedAtMs = scheduler.nowMs;
    let lastTick = 0;
    this.runtime = {
      instanceId: random.uuid().slice(0, 13),
      nowMs: () => Math.floor(scheduler.nowMs + clock.offsetMs),
      // Code takes no virtual time, but a real clock tells any two readings apart, and sharing a read rests on that.
      monotonicMs: () => (lastTick = Math.max(scheduler.nowMs - startedAtMs, lastTick + 0.002)),
      // As in Node, no timer fires in less than a millisecond.
      setTimer: (delayMs, run) => this.after(Math.max(delayMs, 1), run),
      nextTurn: (run) => void this.after(0, run),
      random: () => random.next(),
      randomBytes: (count) => random.bytes(count),
      randomUuid: () => random.uuid(),
      randomRsaKey() {
        throw new Error("The simulator has no source over SSH, and makes no keys.");
      },
    };
  }

  get isPaused(): boolean {
    return this.#scheduler.nowMs < this.#pausedUntilMs;
  }

  after(delayMs: number, run: () => void): { cancel(): void } {
    const wake = () => {
      if (!this.isAlive) return;
      if (this.isPaused) step = this.#scheduler.after(this.#pausedUntilMs - this.#scheduler.nowMs, wake);
      else run();
    };
    let step = this.#scheduler.after(delayMs, wake);
    return { cancel: () => step.cancel() };
  }

  /** As a stopped container or a long garbage collection. What it has sent still arrives. */
  pause(forMs: number): void {
    this.#pausedUntilMs = Math.max(this.#pausedUntilMs, Math.ceil(this.#scheduler.nowMs + forMs));
  }

  crash(): void {
    this.isAlive = false;
    this.#announceCrash();
  }
}
