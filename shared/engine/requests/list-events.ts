import type { CloudEvent } from "../contract/backend-ports.ts";
import type { Caller } from "../contract/caller.ts";
import type { Core } from "../store/core.ts";
import { keys } from "../store/keys.ts";
import { readCursor, writeCursor, type Page, type PageRequest } from "../store/paging.ts";
import { RETENTION_MS } from "../store/records.ts";

const ROWS_PER_READ = 50;
/** Bounds the work of one page for a caller who may see few of the events. */
const READS_PER_PAGE = 20;

/** The events of the last seven days that the caller may see, oldest first. */
export async function listEvents(
  core: Core,
  request: PageRequest & { caller: Caller; sinceMs?: number },
): Promise<Page<CloudEvent>> {
  const { caller, top, sinceMs = 0 } = request;
  const oldest = keys.eventRow(Math.max(sinceMs, core.runtime.nowMs() - RETENTION_MS));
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
