import { hasCode } from "../../common/errors.ts";
import { backoffMs, type Backoff } from "../../runtime/backoff.ts";
import type { CloudEvent } from "../contract/backend-ports.ts";
import type { Core } from "../store/core.ts";
import { newJob, type Job } from "../store/jobs.ts";

const PUBLISH_BACKOFF: Backoff = { firstMs: 500, longestMs: 300_000 };

/** Offers one row of events to one sink. While the sink fails, the job moves later and later, until the row expires. */
export async function publish(core: Core, job: Job<"publish">): Promise<void> {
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
  await core.outbox.enqueue(retries, [{ kind: "delete", key: job.key }]);
}
