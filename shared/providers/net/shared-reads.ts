import { IdleCache } from "../../runtime/idle-cache.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { endedOrAfter } from "../../runtime/waiting.ts";

/** A result, which may be a secret value, leaves memory once nobody has asked for it for this long. */
const IDLE_MS = 60_000;
/** How long the next read waits for the one under way, gathering callers meanwhile. */
const GATHER_MS = 250;

/** Lets callers share a read, but only one that began late enough for each of them. It is not a cache by age. */
export class SharedReads<Value> {
  readonly #runtime: Runtime;
  readonly #latest: IdleCache<{ startedAt: number; result: Promise<Value> }>;
  readonly #next = new Map<string, Promise<Value>>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#latest = new IdleCache(runtime, { max: 20_000, idleMs: IDLE_MS });
  }

  /** `freshAfter` is on the monotonic clock. Failures are shared like results. */
  read(key: string, freshAfter: number, fetch: () => Promise<Value>): Promise<Value> {
    const latest = this.#latest.get(key);
    if (latest && latest.startedAt >= freshAfter) return latest.result;
    const planned = this.#next.get(key);
    if (planned) return planned;
    const next = (latest ? endedOrAfter(this.#runtime, latest.result, GATHER_MS) : Promise.resolve()).then(() => {
      this.#next.delete(key);
      const read = { startedAt: this.#runtime.monotonicMs(), result: fetch() };
      this.#latest.set(key, read);
      return read.result;
    });
    this.#next.set(key, next);
    return next;
  }
}
