import type { Runtime } from "./runtime.ts";

export interface Backoff {
  firstMs: number;
  longestMs: number;
  /** Default: 2. */
  factor?: number;
}

/** Exponential back-off: how long to wait when `earlierWaits` waits have not been enough. */
export function backoffMs({ firstMs, longestMs, factor = 2 }: Backoff, earlierWaits: number): number {
  return Math.min(firstMs * factor ** earlierWaits, longestMs);
}

/** Between half of the delay and all of it, so that those who failed together do not all come back together. */
export function withJitter(runtime: Runtime, delayMs: number): number {
  return delayMs * (0.5 + runtime.random() / 2);
}

export interface Polling {
  /** The share of the time so far that the next wait takes. */
  share: number;
  shortestMs: number;
  longestMs: number;
}

/** For work that is under way elsewhere: the longer it has taken, the less often it is asked about. */
export function pollIntervalMs({ share, shortestMs, longestMs }: Polling, elapsedMs: number): number {
  return Math.min(Math.max(Math.round(elapsedMs * share), shortestMs), longestMs);
}
