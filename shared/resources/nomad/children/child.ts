import { clusterOf } from "../../../clusters/host/host.ts";
import type { ResourceId } from "../../../common/resource-id.ts";
import type { Place, Resource } from "../../../engine/index.ts";
import { OWN_API_VERSION } from "../../../framework/define.ts";
import { inProperties } from "../../../framework/fields.ts";

/** The part of a declaration that all children of a Nomad cluster have alike. */
export const CHILD_API = { versions: { [OWN_API_VERSION]: null }, tracked: false };

/** The field rules that all of them have. `createOnly` are the fields that cannot change, besides `nomadName`. */
export function childFieldRules<const Name extends string>(
  ...createOnly: Name[]
): {
  readOnly: `properties.${string}`[];
  createOnly: `properties.${"nomadName" | Name}`[];
  defaults(id: ResourceId): { "properties.nomadName": string };
} {
  return {
    readOnly: inProperties("status", "lastError"),
    createOnly: inProperties<"nomadName" | Name>("nomadName", ...createOnly),
    defaults: ({ name }) => ({ "properties.nomadName": name }),
  };
}

export function placeInCluster(child: Resource<unknown>, namespace = ""): Place {
  return { lane: clusterOf(child), group: namespace };
}
