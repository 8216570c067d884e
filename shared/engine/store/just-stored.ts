import { LRUCache } from "lru-cache";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Job } from "./jobs.ts";

/** Well before a job counts as lost, after which another instance may have been sent it, and have done it. */
const KEPT_MS = 5000;
/** Counted in the resources that the jobs name. Many of the messages go to other instances, and nobody then takes their jobs. */
const MOST_KEPT = 10_000;

/**
 * The jobs that this instance has just stored, so that it need not read one back when the message comes to it. Doing a job
 * from here is the same as having read its row and then paused, which every job must bear anyway.
 */
export class JustStoredJobs {
  readonly #runtime: Runtime;
  readonly #jobs = new LRUCache<string, { job: Job; storedAt: number }>({
    maxSize: MOST_KEPT,
    sizeCalculation: ({ job }) => 1 + ("targets" in job ? job.targets.length : 0),
  });

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  add(jobs: readonly Job[]): void {
    const storedAt = this.#runtime.monotonicMs();
    // Only surveys have keys that are used again, so the message for a later one could otherwise be given an earlier one.
    for (const job of jobs.filter(({ kind }) => kind !== "survey")) this.#jobs.set(job.key, { job, storedAt });
  }

  /** Gives a job only once. For a second message, the store must say whether it is still to be done. */
  take(key: string): Job | undefined {
    const kept = this.#jobs.get(key);
    this.#jobs.delete(key);
    return kept && this.#runtime.monotonicMs() - kept.storedAt < KEPT_MS ? kept.job : undefined;
  }
}
