import { groupBy } from "../../../shared/common/collections.ts";
import type { History, MemorySample } from "../../promises/history.ts";
import type { Violation } from "../../promises/violation.ts";

/** A younger process is still compiling code and filling its pools. */
const SHORTEST_LIFE_MS = 100_000;
const MOST_GROWTH_MB = 5;

/** For each process that worked long enough: the least live memory in the middle third of its life, and in the last. */
export function memoryTrends({ memory, requests }: History) {
  const atWork = memory.filter(({ atMs }) => atMs >= requests[0]?.sentMs);
  return [...groupBy(atWork, ({ pid }) => pid).values()].flatMap((samples) => {
    const [{ pid, atMs: firstMs }] = samples;
    const lifeMs = samples.at(-1)!.atMs - firstMs;
    const third = (index: number) => samples.filter(({ atMs }) => Math.ceil(((atMs - firstMs) / lifeMs) * 3) === index);
    const least = (some: MemorySample[]) => Math.min(...some.map(({ liveMb }) => liveMb));
    const peakRssMb = Math.max(...samples.map(({ rssMb }) => rssMb));
    return lifeMs < SHORTEST_LIFE_MS
      ? []
      : { pid, lifeMs, middleMb: least(third(2)), lastMb: least(third(3)), peakRssMb };
  });
}

export function* checkMemory(history: History): Generator<Violation> {
  for (const { pid, middleMb, lastMb } of memoryTrends(history)) {
    const message = `The live memory of process ${pid} grew from ${middleMb.toFixed(1)} to ${lastMb.toFixed(1)} MB.`;
    if (lastMb - middleMb > MOST_GROWTH_MB) yield { rule: "memory", message };
  }
}
