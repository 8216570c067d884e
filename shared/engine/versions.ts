import { invalidField } from "../common/errors.ts";
import { getPath, removePath, setPath } from "../common/json.ts";
import type { VersionConverter } from "./resource-type.ts";

/** An api-version that is the stored model without these fields. A write through it keeps them as they are. */
export function withoutFields(paths: readonly string[]): VersionConverter {
  return {
    fromStored(body) {
      for (const path of paths) removePath(body, path);
      return body;
    },
    toStored(body, stored) {
      for (const path of paths) {
        if (getPath(body, path) !== undefined) throw invalidField(path, "is not a known field in this api-version");
        if (getPath(stored, path) !== undefined) setPath(body, path, getPath(stored, path));
      }
      return body;
    },
  };
}
