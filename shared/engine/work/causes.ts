import { LRUCache } from "lru-cache";

/** Work is due before any instance hears of it, so when this one first did is a safe bound that needs no shared clock. */
export class Causes {
  readonly #firstSeen = new LRUCache<string, number>({ max: 2000 });

  /** Both times are on the monotonic clock. */
  firstSeen(cause: string, now: number): number {
    const tick = this.#firstSeen.get(cause) ?? now;
    this.#firstSeen.set(cause, tick);
    return tick;
  }
}
