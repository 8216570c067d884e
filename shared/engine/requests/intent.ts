// The pure part of a PUT or a PATCH: merges the body with what is stored, by the type's field rules, and validates the
// result.

import { z } from "zod";
import { FleetsyncError, invalidField } from "../../common/errors.ts";
import { getPath, isObject, jsonBytes, mergePatch, removePath, sameJson, setPath } from "../../common/json.ts";
import type { JsonObject } from "../../common/json.ts";
import { validate } from "../../common/validate.ts";
import { sameText, tryResourceId, type ResourceId } from "../../common/resource-id.ts";
import type { ResourceType } from "../contract/resource-type.ts";
import { withFields } from "../store/sealed-fields.ts";

export const MAX_RESOURCE_BYTES = 512 * 1024;

/** All that a user can write of one resource. */
export interface Intent {
  location?: string;
  tags?: Record<string, string>;
  spec: JsonObject;
  /** Write-only fields, by path. */
  fields: JsonObject;
}

export interface IntentRequest {
  type: ResourceType;
  id: ResourceId;
  method: "PUT" | "PATCH";
  apiVersion: string;
  body: unknown;
}

const ALWAYS_READ_ONLY = ["id", "name", "type", "systemData", "etag", "eTag", "properties.provisioningState"];

const Tags = z
  .record(
    z.string().regex(/^[^<>%&\\?/\p{Cc}]{1,512}$/u, "must have 1 to 512 characters, and none of < > % & \\ ? /"),
    z.string().max(256),
  )
  .refine((tags) => Object.keys(tags).length <= 50, "must have at most 50 entries")
  .refine(
    (tags) => new Set(Object.keys(tags).map((key) => key.toLowerCase())).size === Object.keys(tags).length,
    "must not have keys that differ only in case",
  );

export const TrackedEnvelope = z.object({
  location: z.string().regex(/^[A-Za-z0-9][\w .-]{0,79}$/, "must be a region's name, such as westeurope"),
  tags: Tags.optional(),
});

/** Works out, and validates, what a resource should be after a PUT or a PATCH. */
export function nextIntent(request: IntentRequest, previous: Intent | undefined): Intent {
  const { type, id, method } = request;
  if (!isObject(request.body)) throw invalidField("The body", "must be a JSON object");
  const body = structuredClone(request.body);
  for (const path of [...ALWAYS_READ_ONLY, ...(type.fields?.readOnly ?? [])]) removePath(body, path);
  const envelope = type.api.tracked ? takeEnvelope(body, method, previous) : {};
  // Generic clients, such as `az resource create`, send one for every type. A child has none of its own.
  delete body.location;

  const candidate = applyBody(request, body, previous);
  const kept = previous ? keepOmitted(request, body, candidate, previous) : [];
  for (const [path, value] of Object.entries(type.fields?.defaults?.(id) ?? {})) {
    if (getPath(candidate, path) === undefined) setPath(candidate, path, value);
  }
  if (jsonBytes(candidate) > MAX_RESOURCE_BYTES) throw tooLarge("The resource", MAX_RESOURCE_BYTES);

  const spec = validate(type.schema, candidate);
  if (previous) {
    checkCreateOnly(type, spec, previous);
    checkKeptSecrets(type, spec, previous, kept);
  }
  return { ...envelope, ...splitWriteOnly(type, spec) };
}

export function tooLarge(what: string, limitBytes: number): FleetsyncError {
  const problem = `${what} is larger than the limit of ${limitBytes / 1024} KiB.`;
  return new FleetsyncError("RequestEntityTooLarge", { problem, status: 413 });
}

/** Removes `location` and `tags` from the body. Even a PATCH replaces the tags as a whole. */
function takeEnvelope(body: JsonObject, method: string, previous?: Intent): Pick<Intent, "location" | "tags"> {
  const base = method === "PATCH" ? previous : undefined;
  const { location = base?.location, tags = base?.tags } = body;
  delete body.location;
  delete body.tags;
  const envelope = validate(TrackedEnvelope, mergePatch({}, { location, tags }));
  if (previous && !sameText(previous.location?.replaceAll(" ", ""), envelope.location.replaceAll(" ", ""))) {
    throw cannotChange("location");
  }
  return { location: previous?.location ?? envelope.location, tags: envelope.tags };
}

function applyBody({ type, method, apiVersion }: IntentRequest, body: JsonObject, previous?: Intent): JsonObject {
  const converter = type.api.versions[apiVersion];
  const stored = previous && structuredClone(previous.spec);
  const base = method === "PATCH" && stored ? (converter?.fromStored(structuredClone(stored)) ?? stored) : {};
  const merged = mergePatch({ properties: {}, ...base }, body) as JsonObject;
  merged.properties ??= {};
  // A converter may add what is read-only when it makes the base of a PATCH.
  for (const path of type.fields?.readOnly ?? []) removePath(merged, path);
  for (const path of type.fields?.verbatim ?? []) {
    const sent = getPath(body, path) ?? undefined;
    if (sent !== undefined) setPath(merged, path, sent);
  }
  return converter?.toStored(merged, stored) ?? merged;
}

/** Carries over omitted additions and write-only fields. Gives the write-only ones of which something was kept. */
function keepOmitted(
  { type, method, apiVersion }: IntentRequest,
  body: JsonObject,
  candidate: JsonObject,
  previous: Intent,
): string[] {
  for (const path of type.fields?.additions ?? []) {
    if (type.api.versions[apiVersion]?.ownFields?.includes(path)) continue;
    const stored = getPath(previous.spec, path);
    if (stored !== undefined && getPath(body, path) === undefined) setPath(candidate, path, stored);
  }
  if (method === "PUT") keepItemAdditions(type, body, candidate, previous);
  const kept = Object.entries(previous.fields).filter(([path, stored]) => {
    const sent = getPath(body, path);
    if (sent === undefined) return setPath(candidate, path, stored);
    if (method === "PUT" || !isObject(sent) || !isObject(stored)) return false;
    return setPath(candidate, path, mergePatch(stored, sent)) && Object.keys(stored).some((key) => !(key in sent));
  });
  for (const group of type.fields?.alternatives ?? []) {
    const sent = group.filter((path) => (getPath(body, path) ?? undefined) !== undefined);
    if (sent.length > 0) for (const path of group) if (!sent.includes(path)) removePath(candidate, path);
  }
  return kept.map(([path]) => path).filter((path) => getPath(candidate, path) !== undefined);
}

function keepItemAdditions(type: ResourceType, body: JsonObject, candidate: JsonObject, previous: Intent): void {
  for (const { list, by, field } of type.fields?.itemAdditions ?? []) {
    const [sent, next, stored] = [body, candidate, previous.spec].map((root) => [getPath(root, list)].flat());
    const identify = (item: unknown): string => JSON.stringify(by.map((key) => getPath(item, key)));
    const former = new Map(stored?.map((item) => [identify(item), getPath(item, field)]));
    for (const [index, item] of next?.entries() ?? []) {
      const value = getPath(sent?.[index], field) === undefined ? former.get(identify(item)) : undefined;
      if (isObject(item) && value !== undefined) item[field] = value;
    }
  }
}

function checkCreateOnly(type: ResourceType, spec: JsonObject, previous: Intent): void {
  for (const path of type.fields?.createOnly ?? []) {
    if (!sameValue(getPath(spec, path), getPath(previous.spec, path))) throw cannotChange(path);
  }
}

/** Resource ids compare without case. */
function sameValue(a: unknown, b: unknown): boolean {
  if (typeof a !== "string" || typeof b !== "string") return sameJson(a, b);
  return sameText(a, b) && tryResourceId(a) ? true : a === b;
}

/**
 * A stored credential is not kept when a field that decides where it is sent changes. Otherwise whoever may write the
 * resource could have it sent to an address of their choice.
 */
function checkKeptSecrets(type: ResourceType, spec: JsonObject, previous: Intent, kept: readonly string[]): void {
  // What decides where a secret goes, such as a CA, may be write-only itself.
  const before = withFields(previous.spec, previous.fields);
  for (const path of kept) {
    const moved = type.fields?.writeOnly?.[path]?.find(
      (field) => !sameJson(getPath(spec, field), getPath(before, field)),
    );
    if (moved) throw invalidField(path, `must be sent again, or cleared with null, because ${moved} changes`);
  }
}

function splitWriteOnly(type: ResourceType, spec: JsonObject): Pick<Intent, "spec" | "fields"> {
  const fields: JsonObject = {};
  for (const path of Object.keys(type.fields?.writeOnly ?? {})) {
    const value = getPath(spec, path);
    if (value !== undefined) fields[path] = value;
    removePath(spec, path);
  }
  return { spec, fields };
}

export function cannotChange(target: string): FleetsyncError {
  return new FleetsyncError("PropertyChangeNotAllowed", {
    problem: `${target} cannot be changed after creation.`,
    remedy: "Delete the resource and create it again.",
    target,
  });
}
