import { FleetsyncError, invalidField } from "../../common/errors.ts";
import { isObject, removePath, type JsonObject } from "../../common/json.ts";

/** Converts between one api-version and the stored model. Both sides may be partial, and neither is validated yet. */
export interface VersionConverter {
  fromStored(body: JsonObject): JsonObject;
  /** `stored` is the present spec, from which to keep what this version cannot express. */
  toStored(body: JsonObject, stored: JsonObject | undefined): JsonObject;
  /** Additions that Azure has in this version. Its clients can send them, so a PUT that omits one clears it. */
  ownFields?: readonly string[];
}

/**
 * A later api-version with the shape of an earlier one. It is not declared as null, so that the command line stays with
 * the earlier one: its exports do not change, and it still works with a service that lacks the later.
 */
export const addingNothing: VersionConverter = { fromStored: (body) => body, toStored: (body) => body };

/**
 * An api-version that is the stored model without these fields. A write through it keeps them as they are.
 * `*` in a path stands for every member of a map.
 */
export function withoutFields(paths: readonly string[]): VersionConverter {
  return {
    fromStored(body) {
      for (const path of paths) removePath(body, path);
      return body;
    },
    toStored(body, stored) {
      for (const path of paths) keepField(body, stored, path.split("."), []);
      return body;
    },
  };
}

/** A field is kept only where the write keeps its parent. */
function keepField(body: unknown, stored: unknown, [key = "", ...rest]: string[], above: string[]): void {
  if (!isObject(body)) return;
  for (const name of key === "*" ? Object.keys(body) : [key]) {
    const [sent, kept, path] = [ownField(body, name), ownField(stored, name), [...above, name.slice(0, 100)]];
    if (rest.length > 0) keepField(sent, kept, rest, path);
    else if (sent !== undefined) throw invalidField(path.join("."), "is not a known field in this api-version");
    else if (kept !== undefined) body[name] = kept;
  }
}

function ownField(parent: unknown, name: string): unknown {
  return isObject(parent) && Object.hasOwn(parent, name) ? parent[name] : undefined;
}

/**
 * An api-version that has fields beyond the stored model, for things that fleetsync does not do. A write that asks for
 * one is refused by the field's name, with the reason given here. One that says "off" is true as it is, and is dropped.
 * `*` in a path stands for every item of a list.
 */
export function refusingFields(reasons: Readonly<Record<string, string>>): VersionConverter {
  return {
    ...addingNothing,
    toStored(body) {
      for (const [path, reason] of Object.entries(reasons)) {
        const [target] = fieldsInUse(body, path.split("."), "");
        if (target)
          throw new FleetsyncError("FeatureNotSupported", { problem: `${target} is not supported. ${reason}`, target });
        removePath(body, path);
      }
      return body;
    },
  };
}

function fieldsInUse(value: unknown, [key, ...rest]: string[], name: string): string[] {
  if (key === undefined) return isOff(value) ? [] : [name];
  if (key !== "*") return fieldsInUse(ownField(value, key), rest, name ? `${name}.${key}` : key);
  return Array.isArray(value) ? value.flatMap((item, index) => fieldsInUse(item, rest, `${name}[${index}]`)) : [];
}

/** Such as `{"enabled": false}` or an empty list. */
function isOff(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) ? Object.values(value).every(isOff) : value === undefined || value === false;
}

/** An api-version that is several steps from the stored model. The step nearest to the stored model comes first. */
export function inSteps(...steps: readonly VersionConverter[]): VersionConverter {
  return {
    fromStored: (body) => steps.reduce((converted, step) => step.fromStored(converted), body),
    toStored: (body, stored) => steps.reduceRight<JsonObject>((sent, step) => step.toStored(sent, stored), body),
  };
}
