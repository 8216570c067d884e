import { LRUCache } from "lru-cache";
import { FleetsyncError } from "../common/errors.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { TokenBucket, type Rate } from "../runtime/token-bucket.ts";

/** Each has an allowance of its own, so that a caller who floods with events or reads can still push. */
export type Traffic = "reads" | "writes" | "events";

/** For each caller, on each instance. Applying 10,000 resources in one go stays within them. */
export const RATE_LIMITS: Readonly<Record<Traffic, Rate>> = {
  reads: { burst: 30_000, perSecond: 500 },
  writes: { burst: 20_000, perSecond: 200 },
  events: { burst: 10_000, perSecond: 100 },
};

export class RateLimits {
  readonly #runtime: Runtime;
  readonly #limits: typeof RATE_LIMITS;
  readonly #buckets = new LRUCache<string, TokenBucket>({ maxSize: 30_000, sizeCalculation: () => 1 });

  constructor(runtime: Runtime, limits = RATE_LIMITS) {
    this.#runtime = runtime;
    this.#limits = limits;
  }

  /** Counts one request, or throws a 429. A request that is refused costs nothing, so waiting as told is enough. */
  admit(caller: string, traffic: Traffic): void {
    const bucket = this.#bucketOf(caller, traffic);
    const retryAfterMs = bucket.waitMs();
    if (retryAfterMs === 0) return bucket.take();
    const { burst, perSecond } = this.#limits[traffic];
    throw new FleetsyncError("TooManyRequests", {
      problem: `'${caller}' is past the limit of ${burst} ${traffic} at once and ${perSecond} a second, so nothing was done.`,
      remedy: "Send the request again after the time in Retry-After.",
      status: 429,
      transient: true,
      retryAfterMs,
    });
  }

  /** For a request that turns out to stand for several. It is carried out whole, and the next one waits the longer. */
  charge(caller: string, traffic: Traffic, count: number): void {
    this.#bucketOf(caller, traffic).take(count);
  }

  #bucketOf(caller: string, traffic: Traffic): TokenBucket {
    const key = `${traffic} ${caller}`;
    const bucket = this.#buckets.get(key) ?? new TokenBucket(this.#runtime, this.#limits[traffic]);
    this.#buckets.set(key, bucket);
    return bucket;
  }
}

/** `path` is in lower case. */
export function trafficOf(method: string, path: string): Traffic {
  if (method === "GET" || method === "HEAD" || (method === "POST" && path.endsWith("/whatif"))) return "reads";
  return path === "/events" ? "events" : "writes";
}
