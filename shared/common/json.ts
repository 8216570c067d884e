import { FleetsyncError } from "./errors.ts";
import { excerpt, hasHalfSurrogate } from "./text.ts";

export type JsonObject = Record<string, unknown>;

const MAX_JSON_DEPTH = 32;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Gives nothing for text that is not JSON. */
export function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Parses a request body. The parser's own message quotes the text, which may be a credential, so it is dropped. */
export function parseJson(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    const position = /at position (\d+)(?: \(line \d+ column \d+\))?$/.exec((error as Error).message)?.[1];
    throw badContent(`The body is not valid JSON${position ? ` at position ${position}` : ""}.`);
  }
  checkShape(value);
  return value;
}

/** Refuses what would be unsafe to walk or to copy. */
export function checkShape(value: unknown, depth = 1): void {
  if (typeof value !== "object" || value === null) return;
  if (depth > MAX_JSON_DEPTH) throw badContent(`The body is nested more than ${MAX_JSON_DEPTH} levels deep.`);
  if (Object.hasOwn(value, "__proto__")) throw badContent("The body has a field named '__proto__'.");
  for (const child of Object.values(value)) checkShape(child, depth + 1);
}

/** Refuses text that would silently change on its way to a cluster, unless it is already stored in that place. */
export function checkNewText(value: unknown, stored: unknown, field = ""): void {
  if (typeof value === "string" && value !== stored && hasHalfSurrogate(value)) {
    throw badContent(`The body has half of a surrogate pair in '${excerpt(field, 100)}'.`);
  }
  if (typeof value !== "object" || value === null) return;
  for (const [key, child] of Object.entries(value)) {
    const storedChild = (stored as JsonObject | undefined)?.[key];
    if (storedChild === undefined) checkNewText(key, undefined, field);
    checkNewText(child, storedChild, Array.isArray(value) ? field : key);
  }
}

function badContent(problem: string): FleetsyncError {
  return new FleetsyncError("InvalidRequestContent", { problem });
}

/** RFC 7396, giving a new value. Nulls inside arrays' objects go too, since clients write them for "not set". */
export function mergePatch(base: unknown, patch: unknown): unknown {
  if (Array.isArray(patch)) return patch.map((item) => mergePatch(undefined, item));
  if (!isObject(patch)) return patch;
  const merged = new Map(Object.entries(isObject(base) ? structuredClone(base) : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** A path is dotted, such as `properties.namespace`; the empty path is the root. */
export function getPath(root: unknown, path: string): unknown {
  let value = root;
  for (const key of path ? path.split(".") : []) {
    value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}

/** Sets the field only where its parent exists, and says whether it did. */
export function setPath(root: JsonObject, path: string, value: unknown): boolean {
  const dot = path.lastIndexOf(".");
  const parent = getPath(root, path.slice(0, Math.max(dot, 0)));
  if (isObject(parent)) parent[path.slice(dot + 1)] = value;
  return isObject(parent);
}

/** `*` in the path stands for every member of a map or an array. */
export function removePath(root: unknown, path: string): void {
  const [key = "", ...rest] = path.split(".");
  if (typeof root !== "object" || root === null) return;
  const parent = root as JsonObject;
  if (rest.length === 0) delete parent[key];
  else for (const child of key === "*" ? Object.values(parent) : [parent[key]]) removePath(child, rest.join("."));
}

/** Equal as JSON: the order of keys and undefined members do not count. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((v, i) => sameJson(v, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  const covers = (key: string): boolean => b[key] === undefined || Object.hasOwn(a, key);
  return Object.keys(a).every((key) => sameJson(a[key], b[key])) && Object.keys(b).every(covers);
}

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? "");
}
