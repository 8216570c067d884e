import { randomUUID } from "node:crypto";
import { hasCode } from "../common/errors.ts";
import type { Caller } from "./caller.ts";
import type { Core } from "./core.ts";
import { newJob, type Job } from "./jobs.ts";
import { keys } from "./keys.ts";
import { readCursor, writeCursor, type Page, type PageRequest } from "./paging.ts";
import type { CloudEvent } from "./ports.ts";
import { RETENTION_MS } from "./records.ts";
import type { DomainEvent } from "./resource-type.ts";

const MAX_PUBLISH_DELAY_MS = 300_000;
const ROWS_PER_READ = 50;
/** Bounds the work of one page for a caller who may see few of the events. */
const READS_PER_PAGE = 20;

export function cloudEvent(subject: string, { type, data }: DomainEvent): CloudEvent {
  return {
    specversion: "1.0",
    id: randomUUID(),
    source: /^\/subscriptions\/[0-9a-f-]{36}/i.exec(subject)?.[0] ?? "/",
    type,
    subject,
    time: new Date().toISOString(),
    datacontenttype: "application/json",
    data,
  };
}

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
    const dueAtMs = Date.now() + Math.min(500 * 2 ** attempts, MAX_PUBLISH_DELAY_MS);
    if (!hasCode(error, "MessageTooLarge"))
      retries.push(newJob({ ...job, attempts: attempts + 1 }, { correlationId, lane, dueAtMs }));
  }
  await core.outbox.enqueue(retries, [{ kind: "delete", key: job.key }]);
}

/** The events of the last seven days that the caller may see, oldest first. */
export async function listEvents(
  core: Core,
  request: PageRequest & { caller: Caller; sinceMs?: number },
): Promise<Page<CloudEvent>> {
  const { caller, top, sinceMs = 0 } = request;
  const oldest = keys.eventRow(Math.max(sinceMs, Date.now() - RETENTION_MS));
  const cursor = readCursor(request.skipToken, keys.events);
  const resumed = cursor?.skip ? await core.store.get<CloudEvent[]>(cursor.key) : undefined;
  let after = cursor && cursor.key > oldest ? cursor.key : oldest;
  const items: CloudEvent[] = [];
  for (let reads = 0; reads < READS_PER_PAGE; reads++) {
    const rows = await core.store.scan<CloudEvent[]>({ prefix: keys.events, after, limit: ROWS_PER_READ });
    for (const row of resumed && reads === 0 ? [resumed, ...rows] : rows) {
      for (const [index, event] of row.value.entries()) {
        if ((row === resumed && index < (cursor?.skip ?? 0)) || !caller.may("read", event.subject)) continue;
        if (items.length === top)
          return { items, skipToken: writeCursor(index ? { key: row.key, skip: index } : { key: after }) };
        items.push(event);
      }
      after = row.key;
    }
    if (rows.length < ROWS_PER_READ) return { items };
  }
  return { items, skipToken: writeCursor({ key: after }) };
}
