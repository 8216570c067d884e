import type { Runtime } from "../../runtime/runtime.ts";

/** When a record was saved, in a form that any instance can place on its own monotonic clock. */
export interface Stamp {
  by: string;
  atMs: number;
  tick: number;
}

/** Instances' clocks are taken to agree within this. Assuming too much only costs a vault read. */
const CLOCK_SKEW_MS = 5000;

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
