import { hasCode } from "../../common/errors.ts";
import { backoffMs, type Backoff } from "../../runtime/backoff.ts";
import { STORE_LIMITS, type CloudEvent } from "../contract/backend-ports.ts";
import { INBOX, type InboxEntry } from "../contract/inbox.ts";
import { inCommits, type Change } from "../store/changes.ts";
import type { Core } from "../store/core.ts";
import { newJob, type Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";

const PUBLISH_BACKOFF: Backoff = { firstMs: 500, longestMs: 300_000 };

/**
 * Offers one row of events to one sink, and resolves to the job that is to try again, if any. While the sink fails, that comes
 * later and later, until the row expires.
 */
export async function publish(core: Core, job: Job<"publish">): Promise<Job[]> {
  const sink = core.sinks.find(({ name }) => name === job.sink);
  const row = sink && (await core.store.get<CloudEvent[]>(job.row));
  const retries: Job[] = [];
  try {
    if (row) await sink.publish(row.value);
  } catch (error) {
    const { correlationId, lane, attempts } = job;
    core.log.warn("Events could not be published.", {
      sink: job.sink,
      error,
      correlationId,
    });
    const dueAtMs = core.runtime.nowMs() + backoffMs(PUBLISH_BACKOFF, attempts);
    if (!hasCode(error, "MessageTooLarge"))
      retries.push(newJob(core.runtime, { ...job, attempts: attempts + 1 }, { correlationId, lane, dueAtMs }));
  }
  return retries;
}

/** Gives each subscriber what it wants of one row of events. It calls nothing outside, so no subscriber delays another. */
export async function distribute({ store, outbox }: Core, job: Job<"distribute">): Promise<void> {
  const [row, subscribers] = await Promise.all([store.get<CloudEvent[]>(job.row), outbox.subscribers.read()]);
  const name = job.row.slice(keys.events.length).replace("!", "-");
  const deliveries = subscribers.flatMap((subscriber): Change[] => {
    const { uid, id } = subscriber.record;
    const value: InboxEntry = { name, events: row?.value.filter((event) => subscriber.wants(event)) ?? [] };
    if (value.events.length === 0) return [];
    return [{ writes: [{ kind: "put", key: keys.part(uid, INBOX, name), value }], signals: [id] }];
  });
  const changes: Change[] = [...deliveries, { writes: [{ kind: "delete", key: job.key }] }];
  for (const some of inCommits(changes, (change) => change, STORE_LIMITS.writesPerCommit)) {
    await outbox.commit(some, job.correlationId);
  }
}
