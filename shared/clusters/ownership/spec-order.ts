// The order of writes for a resource that has no revisions, such as a secret sync. Its position is its generation. So a
// restored store may go on with a spec that is still the newest, and with no other until someone sends a spec again.

import type { Resource } from "../../engine/index.ts";
import { storeBehindCluster, type WriteOrder } from "./order.ts";

/** Each generation has this many positions, for the generations of a resource that the spec takes values from. */
const POSITIONS_PER_GENERATION = 10_000;
const REMEDY = "Send its present spec again, after that of any provider class, as with 'fleetsync apply --force'.";

/** What the resource's state keeps once the store has been found behind. The field names are part of the stored format. */
export interface SpecOrderState {
  /** Added to each position, which takes it past the ones that the store has forgotten. */
  offset: number;
  /** Set until a spec is sent again: the position that was found, and the position of the outdated spec. */
  behind?: { found: number; position: number };
}

/** One pass's order. When the pass ends, however it does, store `state` with the resource's own. */
export class SpecOrder implements WriteOrder {
  readonly history: string;
  readonly position: number;
  readonly specSentAtMs: number | undefined;
  readonly remedy = REMEDY;
  state: SpecOrderState | undefined;

  /** `sourceGeneration` is that of a resource which the spec takes values from, such as a sync's provider class. */
  constructor(resource: Resource<unknown>, stored: SpecOrderState | undefined, sourceGeneration = 0) {
    // A write that a dry run assumes has a negative generation, and stands for one that is later than any stored.
    const source = Math.min(sourceGeneration < 0 ? Infinity : sourceGeneration, POSITIONS_PER_GENERATION - 1);
    const own = resource.generation * POSITIONS_PER_GENERATION + source;
    this.history = resource.uid;
    this.specSentAtMs = resource.systemData && Date.parse(resource.systemData.lastModifiedAt);
    this.state = stored && caughtUp(stored, own, resource);
    this.position = own + (this.state?.offset ?? 0);
  }

  admits(found: number): boolean {
    const { position, state } = this;
    if (found <= position) return true;
    const behind = { found: Math.max(found, state?.behind?.found ?? 0), position };
    this.state = { offset: state?.offset ?? 0, behind };
    return false;
  }

  /** Throws once the spec is known to be outdated, so that it is not even used to put back an object that has gone. */
  checkNotOutdated(description: string): void {
    if (this.state?.behind) throw storeBehindCluster(description, REMEDY);
  }
}

function caughtUp(state: SpecOrderState, own: number, { provisioningState }: Resource<unknown>): SpecOrderState {
  const { offset, behind } = state;
  if (!behind) return state;
  const position = own + offset;
  const lostGenerations = generationAt(behind.found) - generationAt(behind.position);
  // Finding the store behind ended the operation of that time, so one that is under way is a new request.
  const wasSentAgain = provisioningState === "Updating" || generationAt(position) > generationAt(behind.position);
  const wasSourceSentAgain = lostGenerations === 0 && position > behind.position;
  if (!wasSentAgain && !wasSourceSentAgain) return state;
  return { offset: offset + (lostGenerations + 1) * POSITIONS_PER_GENERATION };
}

function generationAt(position: number): number {
  return Math.floor(position / POSITIONS_PER_GENERATION);
}
