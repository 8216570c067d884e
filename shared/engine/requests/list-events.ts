import type { CloudEvent, Row } from "../contract/backend-ports.ts";
import type { Caller } from "../contract/caller.ts";
import type { Core } from "../store/core.ts";
import { keys } from "../store/keys.ts";
import { readCursor, writeCursor, type Page, type PageRequest } from "../store/paging.ts";
import { RETENTION_MS } from "../store/records.ts";

const ROWS_PER_READ = 50;
/** Bounds the work of one page for a caller who may see few of the events. */
const READS_PER_PAGE = 20;

/** How far a row's key may lag its commit: by a slow commit, and by the clock of the instance that made it. */
const LATEST_COMMIT_MS = 60_000;

type EventRow = Row<CloudEvent[]>;

/** The events of the last seven days that the caller may see, oldest first. */
export async function listEvents(
  core: Core,
  request: PageRequest & { caller: Caller; sinceMs?: number },
): Promise<Page<CloudEvent>> {
  const { caller, top, sinceMs } = request;
  const nowMs = core.runtime.nowMs();
  const oldest = keys.eventRow(Math.max((sinceMs ?? 0) - LATEST_COMMIT_MS, nowMs - RETENTION_MS));
  const cursor = readCursor(request.skipToken, keys.events);
  const isWanted = sinceMs === undefined ? () => true : await newSince(core, sinceMs);
  // A row may commit behind the cursor between two pages. The reader's next `since` finds it only if that is from
  // before then, so the later pages leave out what is newer than the first.
  const beganAtMs = sinceMs === undefined ? undefined : (cursor?.beganAtMs ?? nowMs);
  const isTooNew = ({ key }: EventRow): boolean =>
    !!cursor?.beganAtMs && key > keys.eventRow(cursor.beganAtMs + 1) && key < keys.eventRow(nowMs + 1);

  const resumed = cursor?.skip ? await core.store.get<CloudEvent[]>(cursor.key) : undefined;
  let after = cursor && cursor.key > oldest ? cursor.key : oldest;
  const items: CloudEvent[] = [];
  for (let reads = 0, first = resumed ? [resumed] : []; reads < READS_PER_PAGE; first = []) {
    const range = { prefix: keys.events, after, limit: ROWS_PER_READ, withWriteTimes: true };
    const rows = await core.store.scan<CloudEvent[]>(range);
    for (const row of [...first, ...rows]) {
      if (isTooNew(row)) return { items };
      for (const [index, event] of row === resumed || isWanted(row) ? row.value.entries() : []) {
        if ((row === resumed && index < (cursor?.skip ?? 0)) || !caller.may("read", event.subject)) continue;
        if (items.length === top) {
          const place = index ? { key: row.key, skip: index } : { key: after };
          return { items, skipToken: writeCursor({ ...place, beganAtMs }) };
        }
        items.push(event);
      }
      after = row.key;
    }
    if (rows.length < ROWS_PER_READ) return { items };
    if (rows.some(isWanted)) reads++;
  }
  return { items, skipToken: writeCursor({ key: after, beganAtMs }) };
}

/**
 * A row's key is made before its commit, so a slow commit lands behind rows that a reader has already seen. Such a row
 * is new too if it was written after them. Both those times are the store's own, so no two clocks are compared.
 */
async function newSince({ store }: Core, sinceMs: number): Promise<(row: EventRow) => boolean> {
  const from = keys.eventRow(sinceMs);
  const seen = await store.scan({ prefix: keys.events, after: from, limit: ROWS_PER_READ, withWriteTimes: true });
  const writtenFromMs = Math.min(sinceMs, ...seen.map(({ writtenAtMs = sinceMs }) => writtenAtMs));
  return ({ key, writtenAtMs = 0 }) => key > from || writtenAtMs >= writtenFromMs;
}
