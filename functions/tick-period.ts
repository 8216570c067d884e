/** Those that a schedule can keep evenly. At the longest, lost work is still sent again within a minute. */
const PERIODS_SECONDS = [30, 20, 15, 12, 10, 6, 5, 4, 3, 2];

/** A sweep can start only on a tick, and each tick is billed: the longest that keeps the sweep period within 5%. */
export function tickPeriodSeconds(sweepSeconds: number): number {
  const fits = (tick: number): boolean =>
    Math.abs(Math.round(sweepSeconds / tick) * tick - sweepSeconds) <= sweepSeconds / 20;
  return PERIODS_SECONDS.find(fits) ?? 1;
}
