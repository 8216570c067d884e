import { FleetsyncError } from "../../common/errors.ts";

/**
 * A write's precondition: the object as we last saw or wrote it. In Kubernetes that is its `uid` and `resourceVersion`,
 * and in Nomad its `CreateIndex` and `ModifyIndex`.
 */
export interface Fence {
  /** Stays the same for as long as it is the same object. */
  uid: string;
  version: string;
}

/**
 * A write's precondition failed. `pass.apply` reads again and retries, so a user sees this only if it keeps happening.
 */
export function targetChanged(description: string): FleetsyncError {
  return new FleetsyncError("TargetChanged", {
    problem: `The ${description} keeps changing while it is written.`,
    transient: true,
  });
}

export function sameFence(a: Fence | undefined, b: Fence | undefined): boolean {
  return a?.uid === b?.uid && a?.version === b?.version;
}
