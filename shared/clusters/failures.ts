// What reconcilers of every platform do when a cluster does not play along.
import { asFleetsyncError, hasCode } from "../common/errors.ts";

/** A lost fence means that the decision was made on an old reading, so the whole attempt is made anew. */
export async function startingOver<Result>(attempts: number, attempt: () => Promise<Result>): Promise<Result> {
  for (let count = 1; ; count++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasCode(error, "TargetChanged") || count === attempts) throw error;
    }
  }
}

/** A refusal must not hold up the delete of what never worked. The tombstone covers a write that went unrecorded. */
export function holdsUpDelete(error: unknown, state: { delivered?: unknown } | undefined): boolean {
  return Boolean(state?.delivered) || asFleetsyncError(error).transient;
}
