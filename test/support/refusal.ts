import { expect } from "vitest";
import { FleetsyncError } from "../../shared/common/errors.ts";

/** The permanent error that `action` must throw. */
export function refusal(action: () => unknown): FleetsyncError {
  try {
    action();
  } catch (error) {
    if (!(error instanceof FleetsyncError)) throw error;
    expect(error.transient).toBe(false);
    return error;
  }
  throw new Error("It was not refused.");
}

/** The permanent error that `promise` must reject with. */
export function rejection(promise: Promise<unknown>): Promise<FleetsyncError> {
  return promise.then(
    () => refusal(() => undefined),
    (error: unknown) =>
      refusal(() => {
        throw error;
      }),
  );
}
