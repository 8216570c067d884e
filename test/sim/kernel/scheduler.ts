export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** Far more than any run needs. Code that spins without letting time pass fails here, and does not hang. */
const MAX_STEPS = 3_000_000;

interface Step {
  atMs: number;
  /** Steps of one instant run in the order in which they were planned. */
  order: number;
  run: (() => void) | undefined;
}

const isBefore = (a: Step, b: Step) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

/** Node serves `nextTick` only once no promise callback is left, provided that it is called from one. */
const promisesSettled = () => new Promise((resolve) => process.nextTick(resolve));

/**
 * Virtual time. Everything that takes time is a step planned here, and the clock jumps from one step to the next.
 * Between two steps, all promise callbacks run to their end, so the order of events depends on nothing else.
 */
export class Scheduler {
  /** True time, which no instance can read. */
  nowMs = Date.UTC(2030, 0, 1);
  /** A binary heap. */
  readonly #steps: Step[] = [];
  #planned = 0;

  after(delayMs: number, run: () => void): { cancel(): void } {
    const step: Step = { atMs: this.nowMs + Math.max(delayMs, 0), order: this.#planned++, run };
    const steps = this.#steps;
    let index = steps.length;
    for (let parent; index > 0 && isBefore(step, steps[(parent = (index - 1) >> 1)]); index = parent) {
      steps[index] = steps[parent];
    }
    steps[index] = step;
    return { cancel: () => (step.run = undefined) };
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  /** Lets time pass until the script has ended. Whatever is planned for later never runs. */
  async run<Result>(script: () => Promise<Result>): Promise<Result> {
    let hasEnded = false;
    const result = script().finally(() => (hasEnded = true));
    result.catch(() => undefined);
    await Promise.resolve();
    for (await promisesSettled(); !hasEnded;) {
      const step = this.#takeFirst();
      if (!step) throw new Error("The script waits for something that will never happen.");
      if (this.#planned > MAX_STEPS) throw new Error(`The run took more than ${MAX_STEPS} steps.`);
      if (!step.run) continue;
      this.nowMs = step.atMs;
      step.run();
      await promisesSettled();
    }
    return result;
  }

  #takeFirst(): Step | undefined {
    const steps = this.#steps;
    const [first] = steps;
    const last = steps.pop();
    if (!last || steps.length === 0) return first;
    let index = 0;
    for (let child = 1; child < steps.length; child = 2 * index + 1) {
      if (child + 1 < steps.length && isBefore(steps[child + 1], steps[child])) child++;
      if (!isBefore(steps[child], last)) break;
      steps[index] = steps[child];
      index = child;
    }
    steps[index] = last;
    return first;
  }
}
