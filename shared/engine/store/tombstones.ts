import type { Core } from "./core.ts";
import { keys } from "./keys.ts";
import type { Write } from "../contract/backend-ports.ts";
import { RETENTION_MS, type ResourceRecord } from "./records.ts";
import { referenceWrites } from "./references.ts";
import { commitInOrder, scanAll } from "./rows.ts";
import { sweepIndexWrite } from "./sweep-index.ts";

/** Far longer than any worker can be late. */
const TOMBSTONE_MS = 24 * 3600_000;

/** Puts a deleted record's tombstone in its place in the sweep, and lets go of what it referred to. */
export function tombstoneWrites(record: ResourceRecord): Write[] {
  const key = keys.tombstone(record.uid);
  return [
    // No credential outlives its resource.
    { kind: "put", key, value: { ...record, sealed: undefined } },
    sweepIndexWrite(record, key),
    ...referenceWrites(record, record.references, []),
  ];
}

/** A tombstone with something left to remove is kept longer, in case its cluster comes back. */
export function hasExpired({ goneAtMs, problem }: ResourceRecord, nowMs: number): boolean {
  return goneAtMs !== undefined && nowMs - goneAtMs > (problem ? RETENTION_MS : TOMBSTONE_MS);
}

/** Removes every row of a deleted resource. Those by which the sweep finds it go last. */
export async function forget({ store }: Core, tombstone: ResourceRecord): Promise<void> {
  const { id, uid, place, watches } = tombstone;
  const inPlace = await store.get<ResourceRecord>(keys.resourceOf(id));
  if (inPlace?.value.uid === uid) await store.removeIfUnchanged(inPlace.key, inPlace.etag);
  const mark = await store.get(keys.referenceMark(id));
  if (mark && !inPlace) await store.removeIfUnchanged(mark.key, mark.etag);
  const parts = await scanAll(store, { prefix: keys.allParts(uid) });
  const remove = (rows: string[]): Write[] => rows.map((key) => ({ kind: "delete", key }));
  await commitInOrder(
    store,
    remove([...parts.map((row) => row.key), ...watches.map((topic) => keys.watch(topic, tombstone))]),
  );
  await store.commit(remove([keys.tombstone(uid), keys.sweep(uid, place)]));
}
