export type Json = Record<string, any>;

export function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** RFC 7386. Neither argument changes, and the result shares with `target` whatever the patch leaves alone. */
export function mergePatch(target: unknown, patch: unknown): any {
  if (!isObject(patch)) return patch;
  const result: Json = isObject(target) ? { ...target } : {};
  for (const key in patch) {
    if (patch[key] === null) delete result[key];
    else if (patch[key] !== undefined) result[key] = mergePatch(result[key], patch[key]);
  }
  return result;
}

/** Neither the order of keys nor an undefined member counts, as on the wire. */
export function sameJson(a: any, b: any): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b || Array.isArray(a) !== Array.isArray(b)) return false;
  for (const key in a) if (!sameJson(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
  return true;
}

/** Go's servers do not tell an empty map or list from none. */
export function unlessEmpty<Value extends object>(value: Value | null | undefined): Value | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}

/** By code unit, as etcd and Nomad's radix trees order their keys, and whatever the locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
