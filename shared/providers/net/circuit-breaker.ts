import pLimit, { type LimitFunction } from "p-limit";
import { endedOrAfter } from "../../common/collections.ts";
import { FleetsyncError } from "../../common/errors.ts";

/** Every call to a cluster, a vault or Entra ends within this. */
export const CALL_TIMEOUT_MS = 10_000;
const PROBE_PATIENCE_MS = 1000;

/**
 * Bounds the calls to one server. After a transient failure it lets one call through at a time and fails the rest
 * quickly, so that a dead server holds up little and retries do not multiply. It also keeps to any Retry-After.
 */
export class Gate {
  readonly #limit: LimitFunction;
  #outage: FleetsyncError | undefined;
  #closedUntilMs = 0;
  #probe: { ended: Promise<unknown>; startedAt: number } | undefined;

  constructor(concurrency: number) {
    this.#limit = pLimit(concurrency);
  }

  /** `call` throws a transient error only when the server as a whole is in trouble. */
  run<Result>(call: () => Promise<Result>): Promise<Result> {
    return this.#limit(async () => {
      if (this.#outage && this.#probe) {
        const patienceMs = this.#probe.startedAt + PROBE_PATIENCE_MS - performance.now();
        if (patienceMs > 0) await endedOrAfter(this.#probe.ended, patienceMs);
        if (this.#outage) throw this.#refusal(this.#outage);
      }
      if (!this.#outage) return this.#observe(call);
      if (Date.now() < this.#closedUntilMs) throw this.#refusal(this.#outage);
      const ended = this.#observe(call).finally(() => (this.#probe = undefined));
      this.#probe = { ended, startedAt: performance.now() };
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
      if (outage?.retryAfterMs) this.#closedUntilMs = Math.max(this.#closedUntilMs, Date.now() + outage.retryAfterMs);
      if (outage || Date.now() >= this.#closedUntilMs) this.#outage = outage;
    }
  }

  #refusal(outage: FleetsyncError): FleetsyncError {
    const retryAfterMs = Math.max(this.#closedUntilMs - Date.now(), 0);
    return new FleetsyncError(outage.code, { problem: outage.message, transient: true, retryAfterMs });
  }
}

/** Retry-After as seconds or as a date, capped so that one odd reply cannot stop work for long. */
export function retryAfterMs(header: string | string[] | undefined): number | undefined {
  const text = String(header);
  const waitMs = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return waitMs > 0 ? Math.min(waitMs, 300_000) : undefined;
}
