import type { Write } from "../contract/backend-ports.ts";
import { keys } from "./keys.ts";
import type { ResourceRecord } from "./records.ts";

// A new reference and a delete of its target exclude each other through two small rows. The referrer's commit needs
// the target's `open` row to exist, and rewrites its `mark`. The deleter's commit removes `open`, and needs `mark` to
// be as it was before it looked for references. Referrers never conflict with status updates, nor with each other
// unless one is `exclusive`: that one needs `mark` unchanged, as a deleter does.

export interface CheckedReference {
  id: string;
  exists: boolean;
  /**
   * For an exclusive reference: the write of its `mark`, on condition that it is as it was before `admission.check`
   * ran.
   */
  guard?: Write;
}

/** The writes that take a record from the references it had to those it has. */
export function referenceWrites(
  record: ResourceRecord,
  had: readonly string[],
  has: readonly CheckedReference[],
): Write[] {
  const added = new Map(has.filter(({ id }) => !had.includes(id)).map((reference) => [reference.id, reference]));
  const dropped = had.filter((id) => !has.some((reference) => reference.id === id));
  return [
    ...[...added.values()].flatMap(({ id, exists, guard }): Write[] => [
      { kind: "put", key: keys.reference(id, record.uid), value: record.id },
      guard ?? { kind: "put", key: keys.referenceMark(id), value: 0 },
      ...(exists ? [{ kind: "replace", key: keys.open(id), value: 0, etag: "*" } as const] : []),
    ]),
    ...dropped.map((id): Write => ({ kind: "delete", key: keys.reference(id, record.uid) })),
  ];
}

export function openToReferences(id: string): Write {
  return { kind: "put", key: keys.open(id), value: 0 };
}
