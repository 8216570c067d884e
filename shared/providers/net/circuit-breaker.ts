import pLimit, { type LimitFunction } from "p-limit";
import { FleetsyncError } from "../../common/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { endedOrAfter } from "../../runtime/waiting.ts";

/** During an outage, how long other calls wait for the one trial call before they fail without being sent. */
const PROBE_WAIT_MS = 1000;

/**
 * Bounds the calls to one server. After a transient failure it lets one call through at a time and fails the rest
 * quickly, so that a dead server holds up little and retries do not multiply. It also keeps to any Retry-After.
 */
export class CircuitBreaker {
  readonly #runtime: Runtime;
  readonly #limit: LimitFunction;
  #outage: FleetsyncError | undefined;
  /** On the monotonic clock. */
  #throttledUntil = 0;
  #probe: { ended: Promise<unknown>; startedAt: number } | undefined;

  constructor(runtime: Runtime, concurrency: number) {
    this.#runtime = runtime;
    this.#limit = pLimit(concurrency);
  }

  /** `call` throws a transient error only when the server as a whole is in trouble. */
  run<Result>(call: () => Promise<Result>): Promise<Result> {
    return this.#limit(async () => {
      if (this.#outage && this.#probe) {
        const waitMs = this.#probe.startedAt + PROBE_WAIT_MS - this.#runtime.monotonicMs();
        if (waitMs > 0) await endedOrAfter(this.#runtime, this.#probe.ended, waitMs);
        if (this.#outage) throw this.#failFast(this.#outage);
      }
      if (!this.#outage) return this.#observe(call);
      if (this.#runtime.monotonicMs() < this.#throttledUntil) throw this.#failFast(this.#outage);
      const ended = this.#observe(call).finally(() => (this.#probe = undefined));
      this.#probe = { ended, startedAt: this.#runtime.monotonicMs() };
      return ended;
    });
  }

  async #observe<Result>(call: () => Promise<Result>): Promise<Result> {
    let outage: FleetsyncError | undefined;
    try {
      return await call();
    } catch (error) {
      if (error instanceof FleetsyncError && error.transient) outage = error;
      throw error;
    } finally {
      if (outage?.retryAfterMs)
        this.#throttledUntil = Math.max(this.#throttledUntil, this.#runtime.monotonicMs() + outage.retryAfterMs);
      if (outage || this.#runtime.monotonicMs() >= this.#throttledUntil) this.#outage = outage;
    }
  }

  #failFast(outage: FleetsyncError): FleetsyncError {
    const retryAfterMs = Math.max(Math.ceil(this.#throttledUntil - this.#runtime.monotonicMs()), 0);
    return new FleetsyncError(outage.code, { problem: outage.message, transient: true, retryAfterMs });
  }
}
