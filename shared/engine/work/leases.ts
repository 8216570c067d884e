// An instance lists its slow jobs in one row of its own, which it renews while they run, so that the tick does not take
// them for lost and send them to further instances. That only saves work: any job may run twice at once.
import type { Row, Write } from "../contract/backend-ports.ts";
import type { Core } from "../store/core.ts";
import type { Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";
import { commitInOrder, scanAll } from "../store/rows.ts";

const RENEWAL_MS = 5000;
const LEASE_MS = 20_000;
/** A job that has run this long is stuck, and another instance may do better. */
const LONGEST_LEASE_MS = 30 * 60_000;
/** So that the row stays within the size of one. */
const MOST_JOBS = 10_000;
/** A backlog's jobs share one look at the other instances' rows. */
const READ_REUSE_MS = 1000;

interface Lease {
  renewedAtMs: number;
  jobs: string[];
}

export class Leases {
  readonly #core: Core;
  readonly #key: string;
  readonly #running = new Set<{ job: Job; startedAt: number }>();
  #isRenewing = false;
  #isStored = false;
  #lastRead: { startedAt: number; jobs: Promise<Set<string>> } | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#key = keys.lease(core.runtime.instanceId);
  }

  async holdDuring(job: Job, work: () => Promise<void>): Promise<void> {
    const running = { job, startedAt: this.#core.runtime.monotonicMs() };
    this.#running.add(running);
    if (!this.#isRenewing) this.#planRenewal();
    await work().finally(() => this.#running.delete(running));
  }

  async isHeldElsewhere({ key }: Job): Promise<boolean> {
    const now = this.#core.runtime.monotonicMs();
    if (!this.#lastRead || now - this.#lastRead.startedAt > READ_REUSE_MS) {
      this.#lastRead = { startedAt: now, jobs: leasedJobs(this.#core, this.#key).catch(() => new Set()) };
    }
    return (await this.#lastRead.jobs).has(key);
  }

  #planRenewal(): void {
    this.#isRenewing = true;
    this.#core.runtime.setTimer(RENEWAL_MS, () => void this.#renew(), { background: true });
  }

  async #renew(): Promise<void> {
    const { runtime, store, log } = this.#core;
    const [now, renewedAtMs] = [runtime.monotonicMs(), runtime.nowMs()];
    const jobs = [...this.#running]
      .filter(({ job, startedAt }) => renewedAtMs - job.dueAtMs >= RENEWAL_MS && now - startedAt < LONGEST_LEASE_MS)
      .slice(0, MOST_JOBS)
      .map(({ job }) => job.key);
    try {
      if (jobs.length > 0) await store.commit([{ kind: "put", key: this.#key, value: { renewedAtMs, jobs } }]);
      else if (this.#isStored) await store.commit([{ kind: "delete", key: this.#key }]);
    } catch (error) {
      log.warn("The list of slow jobs was not stored, so other instances may run them too.", { error });
    }
    this.#isStored = jobs.length > 0;
    this.#isRenewing = false;
    if (this.#isStored || this.#running.size > 0) this.#planRenewal();
  }
}

/** The keys of the jobs that some instance is at work on. It removes the rows of instances that have died. */
export async function leasedJobs({ runtime, store }: Core, exceptRow?: string): Promise<Set<string>> {
  const rows = await scanAll<Lease>(store, { prefix: keys.leases });
  // A renewal in the future comes from a clock that is wrong, and must not hold a dead instance's jobs for long.
  const isLive = ({ value }: Row<Lease>): boolean => Math.abs(runtime.nowMs() - value.renewedAtMs) < LEASE_MS;
  for (const { key, etag } of rows.filter((row) => !isLive(row))) await store.removeIfUnchanged(key, etag);
  return new Set(rows.filter((row) => row.key !== exceptRow && isLive(row)).flatMap(({ value }) => value.jobs));
}

/** For a start on a queue that died with the process before: whatever that one held is to be done now. */
export async function dropLeases({ store }: Core): Promise<void> {
  const rows = await scanAll(store, { prefix: keys.leases });
  await commitInOrder(
    store,
    rows.map(({ key }): Write => ({ kind: "delete", key })),
  );
}
