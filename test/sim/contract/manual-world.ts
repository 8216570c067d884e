import type { ModelWorld } from "../models/wire.ts";

/** Time moves only in `advance`, and chance always picks the middle. */
export class ManualWorld implements ModelWorld {
  readonly timers: { atMs: number; run(): void }[] = [];
  #nowMs = Date.UTC(2026, 0, 1);
  #serial = 0;

  nowMs(): number {
    return this.#nowMs;
  }

  after(ms: number, run: () => void): void {
    this.timers.push({ atMs: this.#nowMs + ms, run });
    this.timers.sort((a, b) => a.atMs - b.atMs);
  }

  uuid(): string {
    return `00000000-0000-4000-8000-${String(++this.#serial).padStart(12, "0")}`;
  }

  between(least: number, most: number): number {
    return Math.round((least + most) / 2);
  }

  advance(ms: number): void {
    const endMs = this.#nowMs + ms;
    while (this.timers[0] && this.timers[0].atMs <= endMs) {
      const { atMs, run } = this.timers.shift()!;
      this.#nowMs = atMs;
      run();
    }
    this.#nowMs = endMs;
  }
}
