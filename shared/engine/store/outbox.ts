import type { Logger } from "../../common/log.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { EventSink, Queue, Store, Write } from "../contract/backend-ports.ts";
import type { ResourceType } from "../contract/resource-type.ts";
import type { Change } from "./changes.ts";
import { followUps } from "./follow-ups.ts";
import { messageFor, newJob, type Job, type Origin } from "./jobs.ts";
import { JustStoredJobs } from "./just-stored.ts";
import { keys } from "./keys.ts";
import { commitInOrder } from "./rows.ts";
import { Subscribers } from "./subscribers.ts";
import { placeWritesFor } from "./sweep-index.ts";

/**
 * A transactional outbox: jobs are committed with the change that causes them, and their messages are sent afterwards.
 * A job whose message was never sent is found in the store and sent again.
 */
export class Outbox {
  readonly subscribers: Subscribers;
  readonly justStored: JustStoredJobs;
  readonly #runtime: Runtime;
  readonly #store: Store;
  readonly #queue: Queue;
  readonly #sinks: readonly EventSink[];
  readonly #log: Logger;
  #lastEventMs = 0;
  #eventSequence = 0;

  constructor(parts: {
    runtime: Runtime;
    store: Store;
    queue: Queue;
    sinks: readonly EventSink[];
    types: readonly ResourceType[];
    log: Logger;
  }) {
    this.subscribers = new Subscribers(parts);
    this.justStored = new JustStoredJobs(parts.runtime);
    this.#runtime = parts.runtime;
    this.#store = parts.store;
    this.#queue = parts.queue;
    this.#sinks = parts.sinks;
    this.#log = parts.log;
  }

  /** The rows that a commit adds for its events, however many those are. */
  get rowsForEvents(): number {
    return 1 + this.#sinks.length + (this.subscribers.arePossible ? 1 : 0);
  }

  /** All the changes in one atomic commit. Resolves to the new ETags. */
  async commit(
    changes: readonly Change[],
    correlationId: string,
    { urgent }: Pick<Origin, "urgent"> = {},
  ): Promise<Map<string, string>> {
    const writes = changes.flatMap((change) => change.writes);
    const jobs = [
      ...changes.flatMap((change) => change.jobs ?? []),
      ...followUps(this.#runtime, changes, { correlationId, urgent }),
    ];
    const events = changes.flatMap((change) => change.events ?? []);
    if (events.length > 0) {
      // Before the row gets its time, which readers of the events expect to be close to that of its commit.
      const isWanted = this.subscribers.arePossible && (await this.subscribers.mayWant(events));
      const row = this.#nextEventRow();
      if (isWanted)
        jobs.push(newJob(this.#runtime, { kind: "distribute", row }, { correlationId, lane: "subscribers" }));
      writes.push({ kind: "create", key: row, value: events });
      for (const { name } of this.#sinks) {
        jobs.push(
          newJob(this.#runtime, { kind: "publish", sink: name, row, attempts: 0 }, { correlationId, lane: name }),
        );
      }
    }
    const etags = await this.#store.commit([...writes, ...placeWritesFor(writes), ...jobs.map(jobWrite)]);
    this.subscribers.noteCommitted(writes);
    await this.#send(jobs);
    return etags;
  }

  /** Any number of jobs, and then the given writes. A crash part of the way repeats some jobs and loses none. */
  async enqueue(jobs: readonly Job[], then: readonly Write[] = []): Promise<void> {
    await commitInOrder(this.#store, [...jobs.map(jobWrite), ...then]);
    await this.#send(jobs);
  }

  async #send(jobs: readonly Job[]): Promise<void> {
    if (jobs.length === 0) return;
    this.justStored.add(jobs);
    try {
      await this.#queue.send(jobs.map((job) => messageFor(this.#runtime, job)));
    } catch (error) {
      this.#log.warn("Work is stored but not yet queued; it will be sent again.", { error, jobs: jobs.length });
    }
  }

  /** The sequence keeps one instance's events in order within a millisecond. */
  #nextEventRow(): string {
    const nowMs = this.#runtime.nowMs();
    this.#eventSequence = nowMs === this.#lastEventMs ? this.#eventSequence + 1 : 0;
    this.#lastEventMs = nowMs;
    return keys.eventRow(nowMs, `${String(this.#eventSequence).padStart(4, "0")}-${this.#runtime.randomUuid()}`);
  }
}

function jobWrite(job: Job): Write {
  return { kind: "put", key: job.key, value: job };
}
