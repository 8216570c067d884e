// Checks a request's references, and refuses to delete what is referred to. The locking is described in
// store/references.ts.

import { FleetsyncError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import type { ResourceId } from "../../common/resource-id.ts";
import type { Write } from "../contract/backend-ports.ts";
import { requireRight, type Caller } from "../contract/caller.ts";
import { isChildType } from "../contract/registry.ts";
import type { ResourceType } from "../contract/resource-type.ts";
import type { Reference } from "../contract/resource.ts";
import type { Core } from "../store/core.ts";
import { keys } from "../store/keys.ts";
import { RecordReader } from "../store/read-context.ts";
import type { CheckedReference } from "../store/references.ts";
import { guardedWrite } from "../store/rows.ts";

const NAMED_IN_ERROR = 10;

export function referencesOf(type: ResourceType, spec: JsonObject, id: ResourceId): Reference[] {
  const parent = isChildType(type) && id.parent ? [{ id: id.parent.id }] : [];
  return [...parent, ...(type.admission?.references?.(spec, id) ?? [])];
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
  const reader = new RecordReader(core);
  return Promise.all(
    references.map(async (reference) => {
      const target = await reader.get(reference.id);
      if (!target && !reference.optional) throw referenceNotFound(reference);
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

export function referenceNotFound({ id, field }: Reference): FleetsyncError {
  const remedy = "Create it first.";
  if (!field) {
    const problem = `The parent resource '${id}' does not exist.`;
    return new FleetsyncError("ParentResourceNotFound", { problem, remedy, status: 404 });
  }
  const problem = `${field} names '${id}', which does not exist.`;
  return new FleetsyncError("ReferencedResourceNotFound", { problem, remedy, target: field });
}
