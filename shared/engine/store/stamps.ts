import { randomUUID } from "node:crypto";

/** When a record was saved, in a form that any instance can place on its own monotonic clock. */
export interface Stamp {
  by: string;
  atMs: number;
  tick: number;
}

/** Instances' clocks are taken to agree within this. Assuming too much only costs a vault read. */
const CLOCK_SKEW_MS = 5000;

const PROCESS = randomUUID().slice(0, 13);

export function stamp(): Stamp {
  return { by: PROCESS, atMs: Date.now(), tick: Math.ceil(performance.now() * 1000) / 1000 };
}

/** A `performance.now()` that is surely not before the stamp, for a record that has just been loaded. */
export function latestTickOf(saved: Stamp): number {
  const now = performance.now();
  return Math.min(now, saved.by === PROCESS ? saved.tick : now - (Date.now() - saved.atMs) + CLOCK_SKEW_MS);
}
