import type { Runtime } from "../../runtime/runtime.ts";
import { sleep } from "../../runtime/waiting.ts";

/** Urgent work that takes longer than this is waiting for something slow, and the rest need not wait with it. */
const LONGEST_MS = 500;
/** Bridges the moment between one urgent job and the next that it leads to. */
const AFTERWARDS_MS = 20;

/** Tells other work to stand back while urgent work is under way, since all of it shares one thread. */
export class HeadStarts {
  readonly #runtime: Runtime;
  readonly #running = new Set<{ endsAt: number }>();
  #lastEndedAt = -Infinity;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  get isAnyOn(): boolean {
    const now = this.#runtime.monotonicMs();
    return now < this.#lastEndedAt + AFTERWARDS_MS || [...this.#running].some(({ endsAt }) => now < endsAt);
  }

  give<Result>(work: () => Promise<Result>): Promise<Result> {
    const headStart = { endsAt: this.#runtime.monotonicMs() + LONGEST_MS };
    this.#running.add(headStart);
    return work().finally(() => {
      this.#running.delete(headStart);
      this.#lastEndedAt = Math.max(this.#lastEndedAt, Math.min(this.#runtime.monotonicMs(), headStart.endsAt));
    });
  }

  /** Waits for one head start's time at most, so that a stream of urgent work cannot stop the rest. */
  async standBack(): Promise<void> {
    for (let waitedMs = 0; waitedMs < LONGEST_MS && this.isAnyOn; waitedMs += AFTERWARDS_MS) {
      await sleep(this.#runtime, AFTERWARDS_MS);
    }
  }
}
