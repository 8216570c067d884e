import { asFleetsyncError } from "../../common/errors.ts";

/** A refusal must not hold up the delete of what never worked. The tombstone covers a write that went unrecorded. */
export function holdsUpDelete(error: unknown, state: { delivered?: unknown } | undefined): boolean {
  return Boolean(state?.delivered) || asFleetsyncError(error).transient;
}
