import { isObject, sameJson } from "./json.ts";

export interface FieldChange {
  field: string;
  from?: unknown;
  to?: unknown;
  writeOnly?: true;
}

/** The differences between two resource bodies, by dotted path. A list counts as one field. */
export function changedFields(from: unknown, to: unknown, field = ""): FieldChange[] {
  if (sameJson(from, to)) return [];
  const [had, has] = [from ?? {}, to ?? {}];
  if (!isObject(had) || !isObject(has) || (field && sameJson(had, has))) {
    return field === "properties" ? [] : [{ field, from, to }];
  }
  const [old, wanted] = [new Map(Object.entries(had)), new Map(Object.entries(has))];
  return [...new Set([...wanted.keys(), ...old.keys()])].flatMap((key) =>
    changedFields(old.get(key), wanted.get(key), field ? `${field}.${key}` : key),
  );
}
