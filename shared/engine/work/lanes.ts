import { pollIntervalMs, withJitter, type Polling } from "../../runtime/backoff.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { WorkMessage } from "../contract/backend-ports.ts";

const JOBS_PER_LANE = 8;
/** So that an urgent job finds a place in a lane that is full. */
const JOBS_PER_LANE_IF_URGENT = 16;
const DEFERRAL: Polling = { share: 1, shortestMs: 50, longestMs: 2000 };

/** Bounds the jobs of one cluster that an instance has in hand, and so its memory, however slow that cluster is. */
export class Lanes {
  /** For each lane, when each of its running jobs began, oldest first. */
  readonly #running = new Map<string, Map<string, number>>();

  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Takes a place, or gives the time after which to try again: the slower the lane, the longer. */
  enter({ job, lane, urgent }: WorkMessage): number | undefined {
    if (lane === undefined) return undefined;
    const jobs = this.#running.get(lane) ?? new Map<string, number>();
    this.#running.set(lane, jobs);
    if (jobs.size < (urgent ? JOBS_PER_LANE_IF_URGENT : JOBS_PER_LANE))
      return void jobs.set(job, this.#runtime.monotonicMs());
    const [oldest = 0] = jobs.values();
    const waitMs = pollIntervalMs(DEFERRAL, this.#runtime.monotonicMs() - oldest);
    // Spread out, or a backlog would come back all at once and leave the lane idle in between.
    return withJitter(this.#runtime, waitMs);
  }

  leave(lane: string | undefined, job: string): void {
    if (lane === undefined) return;
    const jobs = this.#running.get(lane);
    jobs?.delete(job);
    if (jobs?.size === 0) this.#running.delete(lane);
  }
}
