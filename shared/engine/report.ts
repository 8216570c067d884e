import { chunks } from "../common/collections.ts";
import { cloudEvent } from "./events.ts";
import { stamp } from "./freshness.ts";
import { keys } from "./keys.ts";
import type { Change } from "./outbox.ts";
import type { Row, Write } from "./ports.ts";
import type { ResourceRecord } from "./records.ts";
import type { Part, Report } from "./resource-type.ts";

const PARTS_PER_COMMIT = 80;

export type Commit = (change: Change) => Promise<Map<string, string>>;

/**
 * Stores the next version of a record with what its type reported, and anything in `extra`. Every commit is on
 * condition that the record is still as it was read, so a late writer stores nothing.
 */
export async function commitReport(
  commit: Commit,
  read: Row<ResourceRecord>,
  next: ResourceRecord,
  { report, extra, correlationId }: { report: Report<unknown>; extra?: Change; correlationId: string },
): Promise<Row<ResourceRecord>> {
  const { key } = read;
  let { etag } = read;
  const partWrites = chunks(report.parts ?? [], PARTS_PER_COMMIT).map((parts) => parts.map((p) => partWrite(next, p)));
  for (const writes of partWrites.slice(0, -1)) {
    const etags = await commit({ writes: [{ kind: "replace", key, value: read.value, etag }, ...writes] });
    etag = etags.get(key) ?? "";
  }
  const value = { ...next, savedAt: stamp() };
  const reported = (report.events ?? []).map(({ type, data }) =>
    cloudEvent(next.id, { type, data: { correlationId, ...data } }),
  );
  const { wakeAtMs, place } = next;
  const etags = await commit({
    writes: [{ kind: "replace", key, value, etag }, ...(partWrites.at(-1) ?? []), ...(extra?.writes ?? [])],
    events: [...reported, ...(extra?.events ?? [])],
    signals: report.signals,
    wakes: wakeAtMs && wakeAtMs !== read.value.wakeAtMs ? [{ key, lane: place?.lane, atMs: wakeAtMs }] : [],
  });
  return { key, value, etag: etags.get(key) ?? "" };
}

/** A time for the record's next pass, which differs from that of the pass before so that it gets a job of its own. */
export function nextWake(record: ResourceRecord, atMs: number): number {
  return atMs === record.wakeAtMs ? atMs + 1 : atMs;
}

function partWrite({ uid }: ResourceRecord, { kind, name, value }: Part): Write {
  const key = keys.part(uid, kind, name);
  return value === undefined ? { kind: "delete", key } : { kind: "put", key, value };
}
