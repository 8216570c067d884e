import type { Runtime } from "./runtime.ts";

export interface Rate {
  /** How much may come at once, after a quiet time. */
  burst: number;
  perSecond: number;
}

/** Keeps something to a rate. It can be overdrawn, so that no single amount is too large ever to pass. */
export class TokenBucket {
  readonly #runtime: Pick<Runtime, "monotonicMs">;
  readonly #rate: Rate;
  /** When all that has been taken will have been refilled, on the monotonic clock. */
  #fullAt = -Infinity;

  constructor(runtime: Pick<Runtime, "monotonicMs">, rate: Rate) {
    this.#runtime = runtime;
    this.#rate = rate;
  }

  /** How long until there is a token: 0 if there is one now. */
  waitMs(): number {
    return Math.max(this.#fullAt - this.#runtime.monotonicMs() - this.#refillMs(this.#rate.burst - 1), 0);
  }

  take(count = 1): void {
    this.#fullAt = Math.max(this.#fullAt, this.#runtime.monotonicMs()) + this.#refillMs(count);
  }

  #refillMs(count: number): number {
    return (count * 1000) / this.#rate.perSecond;
  }
}
