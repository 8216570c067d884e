import { setTimeout as sleep } from "node:timers/promises";
import { countFaults } from "./checks/coverage.ts";
import { CALL_TIMEOUT_MS, type FaultPlan } from "./faults.ts";
import type { Fault, History } from "../promises/history.ts";
import type { Random } from "./random.ts";

const STORM_MS = 35_000;
const LONG_FAULT_MS = CALL_TIMEOUT_MS + 2000;
/** These touch one request each and are the hardest to fence, so they come more often. */
const FAVOURED = ["lateWrite", "lateWrite", "lateCreate", "lateCreate", "lostClusterReply"];

export const kindsOf = (plans: FaultPlan[]) => [...new Set(plans.map(({ kind }) => kind))];

export interface Weather {
  durationMs: number;
  /** Scales the faults and the time between them. */
  pace: number;
  over: AbortSignal;
}

/**
 * Storms of overlapping faults, with lulls in which a sweep must do its work. After `durationMs` come only the kinds
 * that have met nothing yet. Resolves when all is mended.
 */
export async function rage(history: History, plans: FaultPlan[], random: Random, { durationMs, pace, over }: Weather) {
  const overtimeMs = Date.now() + durationMs;
  const kinds = kindsOf(plans);
  const nextKind = random.deck([...kinds, ...FAVOURED]);
  const active = new Map<string, Promise<unknown>>();
  const wait = (ms: number) => sleep(ms, undefined, { signal: over }).catch(() => undefined);

  function strike(kind: string, own: Random) {
    const plan = own.pick(plans.filter((each) => each.kind === kind));
    const forMs = pace * (own.chance(0.1) ? LONG_FAULT_MS : own.between(1000, 5000));
    if (active.has(plan.on)) return;
    const fault: Fault = { kind, on: plan.on, startMs: Date.now(), endMs: Infinity, hits: 0 };
    history.faults.push(fault);
    const injected = plan.inject(forMs, own, over).then((hits) => {
      Object.assign(fault, { hits, endMs: Date.now() });
      active.delete(plan.on);
    });
    // A failure stays in the map, and is thrown when the storm ends.
    injected.catch(() => undefined);
    active.set(plan.on, injected);
  }

  for (let count = 0; !over.aborted; await wait(3.5 * history.sweepMs)) {
    for (const endMs = Date.now() + STORM_MS; Date.now() < endMs && !over.aborted; count++) {
      const missing = kinds.filter((kind) => countFaults(history, kinds)[kind] === 0);
      const isOvertime = Date.now() > overtimeMs;
      if (!isOvertime) strike(nextKind(), random.fork(String(count)));
      // A kind that met nothing in its turn gets more turns.
      if ((isOvertime || count >= kinds.length) && missing.length)
        strike(missing[count % missing.length], random.fork(`${count} again`));
      await wait(pace * random.between(300, 2000));
    }
    await Promise.all(active.values());
  }
}
