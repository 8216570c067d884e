import { LRUCache } from "lru-cache";
import type { Runtime } from "./runtime.ts";

/** Entries are looked over this often in an idle time, so one stays at most a tenth longer than that time. */
const PURGES_PER_IDLE_TIME = 10;

/**
 * A cache whose entries leave memory once nobody has asked for them for a while, which matters for secret values and
 * credentials. lru-cache's own purging is not used, because it runs on the machine's timers.
 */
export class IdleCache<Value extends object> {
  readonly #runtime: Runtime;
  readonly #idleMs: number;
  readonly #entries: LRUCache<string, { value: Value; usedAt: number }>;
  #isPurgePlanned = false;

  constructor(runtime: Runtime, { max, idleMs }: { max: number; idleMs: number }) {
    this.#runtime = runtime;
    this.#idleMs = idleMs;
    this.#entries = new LRUCache({ maxSize: max, sizeCalculation: () => 1 });
  }

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    const now = this.#runtime.monotonicMs();
    if (!entry || now - entry.usedAt >= this.#idleMs) return undefined;
    entry.usedAt = now;
    return entry.value;
  }

  set(key: string, value: Value): void {
    this.#entries.set(key, { value, usedAt: this.#runtime.monotonicMs() });
    this.#planPurge();
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  #planPurge(): void {
    if (this.#isPurgePlanned || this.#entries.size === 0) return;
    this.#isPurgePlanned = true;
    this.#runtime.setTimer(this.#idleMs / PURGES_PER_IDLE_TIME, () => this.#purge(), { background: true });
  }

  #purge(): void {
    const cutoff = this.#runtime.monotonicMs() - this.#idleMs;
    for (const [key, { usedAt }] of [...this.#entries]) if (usedAt <= cutoff) this.#entries.delete(key);
    this.#isPurgePlanned = false;
    this.#planPurge();
  }
}
