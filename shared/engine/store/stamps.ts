import type { Runtime } from "../../runtime/runtime.ts";

/** When a record was saved, in a form that any instance can place on its own monotonic clock. */
export interface Stamp {
  by: string;
  atMs: number;
  tick: number;
}

/**
 * How far instances' clocks are taken to differ. A greater difference can make a listing or the news of a disabled
 * version late, until the next sweep. It never brings an older value back: see `knownVersions` in the vault's port.
 */
export const CLOCK_SKEW_MS = 5000;

export function stamp(runtime: Runtime): Stamp {
  return { by: runtime.instanceId, atMs: runtime.nowMs(), tick: Math.ceil(runtime.monotonicMs() * 1000) / 1000 };
}

/** A time on this instance's monotonic clock that is not before the stamp, for a record that has just been loaded. */
export function latestTickOf(runtime: Runtime, saved: Stamp): number {
  const now = runtime.monotonicMs();
  return Math.min(
    now,
    saved.by === runtime.instanceId ? saved.tick : now - (runtime.nowMs() - saved.atMs) + CLOCK_SKEW_MS,
  );
}
