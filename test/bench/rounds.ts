import { formatAmount, type Figure } from "./figures.ts";

const LEAST_ROUNDS = 5;

export interface Samples {
  median: number;
  all: number[];
}

export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** How long the work takes, in ms. */
export async function timed(work: () => Promise<unknown>) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/**
 * Runs each arm once a round, and gives the median of what each returned. The arms take turns to go first, so that
 * a machine that warms up or slows down favours none. A first round is not counted: it opens the connections.
 */
export async function interleave<Arm extends string>(
  arms: Record<Arm, () => Promise<number>>,
  { rounds = Number(process.env.FLEETSYNC_BENCH_ROUNDS) || LEAST_ROUNDS, warmUps = 1 } = {},
): Promise<Record<Arm, Samples>> {
  const names = Object.keys(arms) as Arm[];
  const results = new Map(names.map((name) => [name, [] as number[]]));
  for (let round = -warmUps; round < Math.max(rounds, LEAST_ROUNDS); round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      const result = await arms[name]();
      if (round >= 0) results.get(name)!.push(result);
    }
  }
  const entries = [...results].map(([name, all]) => [name, { median: median(all), all }]);
  return Object.fromEntries(entries);
}

/** A median time, with its spread. */
export function timeFigure(name: string, { median, all }: Samples): Figure {
  const spread = `${formatAmount(Math.min(...all))} to ${formatAmount(Math.max(...all))}`;
  return { name, value: median, unit: "ms", note: `median of ${all.length}, ${spread}` };
}

export function ratioFigure(name: string, measured: Samples, baseline: Samples, atMost?: number): Figure {
  return { name, value: measured.median / baseline.median, unit: "x", atMost };
}
