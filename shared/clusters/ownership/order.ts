import { FleetsyncError } from "../../common/errors.ts";

/** The scale of the positions that follow the clock, and how much of it each rollout takes for its own. */
export const POSITIONS_PER_MS = 1000;
export const MS_PER_ROLLOUT = 10;

/**
 * Where a write stands in the history of whatever decided it. The position goes into the object's mark, so a store
 * that was put back from an older copy finds positions in the cluster that it never gave out.
 */
export interface WriteOrder {
  /** The uid of the resource whose history it is. For a placement's target, that is the placement. */
  history: string;
  /** It grows with each decision to write something else, whatever the clocks say. */
  position: number;
  /** Its positions go by the time, so a write of another history can be placed among them. */
  followsClock?: true;
  /** Otherwise: when the spec was last sent. An owner that claimed the object after that is a later one. */
  specSentAtMs?: number;
  /**
   * Whether an object that was last written at `found`, in the same history, may be written over. Ask it only about a
   * genuine mark, and only once the pass has confirmed its intent: to a late worker, any newer write looks unknown.
   */
  admits(found: number): boolean;
  /** What ends a `StoreBehindCluster`, for its message. */
  remedy?: string;
}

export function storeBehindCluster(description: string, remedy: string): FleetsyncError {
  return new FleetsyncError("StoreBehindCluster", {
    problem: `The ${description} was written later than anything in fleetsync's data, which may have been restored from an older copy. It is left as it is.`,
    remedy,
  });
}
