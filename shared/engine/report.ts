import type { Core } from "./core.ts";
import { cloudEvent } from "./events.ts";
import { stamp } from "./freshness.ts";
import { keys } from "./keys.ts";
import { wakeSlot, type Change } from "./outbox.ts";
import { ownedChanges } from "./owned.ts";
import { STORE_LIMITS, type Row } from "./ports.ts";
import type { ResourceRecord } from "./records.ts";
import type { Part, Report } from "./resource-type.ts";
import { bytesOf } from "./rows.ts";

/** Leaves room for the record, its operation, its events and its index rows. */
const ROWS_PER_COMMIT = 80;

export type Commit = (change: Change) => Promise<Map<string, string>>;

/**
 * Stores the next version of a record with what its type reported, and anything in `extra`. Every commit is on
 * condition that the record is still as it was read, so a late writer stores nothing.
 */
export async function commitReport(
  core: Core,
  commit: Commit,
  read: Row<ResourceRecord>,
  next: ResourceRecord,
  { report, extra, correlationId }: { report: Report<unknown>; extra?: Change; correlationId: string },
): Promise<Row<ResourceRecord>> {
  const { key } = read;
  let { etag } = read;
  const parts = (report.parts ?? []).map((part) => partChange(next, part));
  const groups = inCommits([...parts, ...(report.owned ? await ownedChanges(core, next, report.owned) : [])]);
  for (const group of groups.slice(0, -1)) {
    const etags = await commit(joined([{ writes: [{ kind: "replace", key, value: read.value, etag }] }, ...group]));
    etag = etags.get(key) ?? "";
  }
  const value = { ...next, savedAt: stamp() };
  const { wakeAtMs, place } = next;
  const own: Change = {
    writes: [{ kind: "replace", key, value, etag }],
    events: report.events?.map(({ type, data }) => cloudEvent(next.id, { type, data: { correlationId, ...data } })),
    signals: report.signals,
    wakes: wakeAtMs && wakeAtMs !== read.value.wakeAtMs ? [{ key, lane: place?.lane, atMs: wakeAtMs }] : [],
  };
  const etags = await commit(joined([own, ...(groups.at(-1) ?? []), ...(extra ? [extra] : [])]));
  return { key, value, etag: etags.get(key) ?? "" };
}

/** A time for the record's next pass, which differs from that of the pass before so that it gets a job of its own. */
export function nextWake(record: ResourceRecord, atMs: number): number {
  return atMs === record.wakeAtMs ? atMs + 1 : atMs;
}

function partChange({ uid }: ResourceRecord, { kind, name, value, signal }: Part): Change {
  const key = keys.part(uid, kind, name);
  return {
    writes: [value === undefined ? { kind: "delete", key } : { kind: "put", key, value }],
    signals: signal === undefined ? [] : [signal],
  };
}

function inCommits(changes: readonly Change[]): Change[][] {
  const groups: { changes: Change[]; rows: Set<string>; bytes: number }[] = [];
  for (const change of changes) {
    const { writes, signals = [], wakes = [] } = change;
    const rows = [...writes.map((write) => write.key), ...signals, ...wakes.map(wakeSlot)];
    const bytes = bytesOf(writes);
    let group = groups.at(-1);
    if (!group || group.rows.size + rows.length > ROWS_PER_COMMIT || group.bytes + bytes > STORE_LIMITS.bytesPerRow) {
      groups.push((group = { changes: [], rows: new Set(), bytes: 0 }));
    }
    group.changes.push(change);
    group.bytes += bytes;
    for (const row of rows) group.rows.add(row);
  }
  return groups.map((group) => group.changes);
}

function joined(changes: readonly Change[]): Change {
  return {
    writes: changes.flatMap((change) => change.writes),
    events: changes.flatMap((change) => change.events ?? []),
    signals: changes.flatMap((change) => change.signals ?? []),
    wakes: changes.flatMap((change) => change.wakes ?? []),
  };
}
