import { FleetsyncError } from "../common/errors.ts";
import type { JsonObject } from "../common/json.ts";
import { requireRight, type Caller } from "./caller.ts";
import { ReadContext } from "./context.ts";
import type { Core } from "./core.ts";
import { keys } from "./keys.ts";
import type { Write } from "./ports.ts";
import type { ResourceRecord } from "./records.ts";
import { isChildType } from "./registry.ts";
import type { ResourceId } from "./resource-id.ts";
import type { Reference, ResourceType } from "./resource-type.ts";
import { guardedWrite } from "./rows.ts";

// A new reference and a delete of its target exclude each other through two small rows. The referrer's commit needs
// the target's `open` row to exist, and rewrites its `mark`. The deleter's commit removes `open`, and needs `mark` to
// be as it was before it looked for references. Referrers never conflict with status updates, nor with each other
// unless one is `exclusive`: that one needs `mark` unchanged, as a deleter does.

const NAMED_IN_ERROR = 10;

export interface CheckedReference {
  id: string;
  exists: boolean;
  /** For an exclusive reference: the write of its `mark`, on condition that it is as it was before `admit`. */
  guard?: Write;
}

export function referencesOf(type: ResourceType, spec: JsonObject, id: ResourceId): Reference[] {
  const parent = isChildType(type) && id.parent ? [{ id: id.parent.id }] : [];
  return [...parent, ...(type.references?.(spec, id) ?? [])];
}

/** Changing or deleting a resource acts on what it refers to, such as a namespace, just as creating it did. */
export function requireRightsOn(references: readonly Reference[], caller: Caller): void {
  for (const { id, field } of references) if (field) requireRight(caller, "write", id, field);
}

/** Rights come first, so that a refusal does not tell what exists outside the caller's scope. */
export async function checkReferences(
  references: readonly Reference[],
  caller: Caller,
  core: Core,
): Promise<CheckedReference[]> {
  requireRightsOn(references, caller);
  const context = new ReadContext(core);
  return Promise.all(
    references.map(async (reference) => {
      const target = await context.get(reference.id);
      if (!target && !reference.optional) throw missing(reference);
      if (target?.deleting) {
        const problem = `'${target.id}' is being deleted.`;
        throw new FleetsyncError("ReferencedResourceDeleting", { problem, status: 409, target: reference.field });
      }
      const mark = keys.referenceMark(reference.id);
      const guard = reference.exclusive ? guardedWrite(mark, 0, await core.loader.get(mark)) : undefined;
      return { id: reference.id.toLowerCase(), exists: !!target, guard };
    }),
  );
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

/** Throws a 409 if anything refers to the resource. The writes conflict if a reference is added after this look. */
export async function closeToReferences(core: Core, id: string, caller: Caller): Promise<Write[]> {
  const mark = await core.store.get(keys.referenceMark(id));
  const rows = await core.store.scan<string>({ prefix: keys.references(id), limit: NAMED_IN_ERROR + 1 });
  if (rows.length === 0) return [guardedWrite(keys.referenceMark(id), 0, mark), { kind: "delete", key: keys.open(id) }];
  const named = rows.slice(0, NAMED_IN_ERROR).flatMap(({ value }) => (caller.may("read", value) ? `'${value}'` : []));
  const users = named.length < rows.length ? [...named, "other resources"] : named;
  throw new FleetsyncError("ResourceInUse", {
    problem: `'${id}' is still used by ${users.join(", ")}.`,
    remedy: "Delete those first.",
    status: 409,
  });
}

export function missing({ id, field }: Reference): FleetsyncError {
  const remedy = "Create it first.";
  if (!field) {
    const problem = `The parent resource '${id}' does not exist.`;
    return new FleetsyncError("ParentResourceNotFound", { problem, remedy, status: 404 });
  }
  const problem = `${field} names '${id}', which does not exist.`;
  return new FleetsyncError("ReferencedResourceNotFound", { problem, remedy, target: field });
}
