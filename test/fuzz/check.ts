import { createContext, Script } from "node:vm";
import fc from "fast-check";
import { expect, vi } from "vitest";
import { FleetsyncError } from "../../shared/common/errors.ts";

/** Stands for a credential in an input. No refusal may hold it. */
export const MARKER = "hunter2";

const FACTOR = Number(process.env.FLEETSYNC_TEST_FUZZ ?? 1);
const SEED = Number(process.env.FLEETSYNC_TEST_SEED ?? 1);
/** Far above any parse. Without it, a pattern that backtracks would hold the whole test run. */
const HANG_MS = 60_000;

if (FACTOR > 1) vi.setConfig({ testTimeout: 0 });

/** Checks a property for `runs` inputs. FLEETSYNC_TEST_FUZZ multiplies that, and FLEETSYNC_TEST_SEED picks others. */
export function forAll<Input>(inputs: fc.Arbitrary<Input>, runs: number, holds: (input: Input) => unknown) {
  const property = fc.asyncProperty(inputs, async (input) => void (await holds(input)));
  return fc.assert(property, { seed: SEED, numRuns: runs * FACTOR, includeErrorInReport: true });
}

const [guarded, call] = [createContext(), new Script("run()")];

export function withoutHanging<Result>(run: () => Result): Result {
  return call.runInContext(Object.assign(guarded, { run }), { timeout: HANG_MS });
}

/** Anything but a refusal of our own, which is final and quotes no credential, is thrown on. */
export function expectRefusal(error: unknown): undefined {
  if (!(error instanceof FleetsyncError)) throw error;
  expect([error.transient, error.status < 500]).toEqual([false, true]);
  expect(error.message).not.toContain(MARKER);
}

/** The result, or nothing after a refusal. */
export function resultOf<Result>(parse: () => Result): Result | undefined {
  try {
    return withoutHanging(parse);
  } catch (error) {
    return expectRefusal(error);
  }
}
