import { FleetsyncError } from "../../common/errors.ts";

/** A write's precondition: the object as we last saw or wrote it. */
export interface Fence {
  /** Stays the same for as long as it is the same object. */
  uid: string;
  version: string;
}

export function targetChanged(description: string): FleetsyncError {
  return new FleetsyncError("TargetChanged", {
    problem: `The ${description} keeps changing while it is written.`,
    transient: true,
  });
}

export function sameFence(a: Fence | undefined, b: Fence | undefined): boolean {
  return a?.uid === b?.uid && a?.version === b?.version;
}
