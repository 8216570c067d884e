import { clusterOf } from "../../../clusters/host/parent.ts";
import { NOMAD_CLUSTERS } from "../../../clusters/nomad/names.ts";
import type { JsonObject } from "../../../common/json.ts";
import type { ResourceId } from "../../../common/resource-id.ts";
import type { Place, Resource, ResourceType } from "../../../engine/index.ts";
import { OWN_API_VERSION } from "../../../framework/define.ts";
import { inProperties } from "../../../framework/fields.ts";

/** The part of a declaration that all children of a Nomad cluster have alike. */
export function childType(
  collection: string,
  createOnly: readonly string[] = [],
): Pick<ResourceType, "type" | "apiVersions" | "tracked" | "readOnly" | "createOnly" | "defaults"> {
  return {
    type: `${NOMAD_CLUSTERS}/${collection}`,
    apiVersions: { [OWN_API_VERSION]: null },
    tracked: false,
    readOnly: inProperties("status", "lastError"),
    createOnly: inProperties("nomadName", ...createOnly),
    defaults: ({ name }: ResourceId): JsonObject => ({ "properties.nomadName": name }),
  };
}

export function placeInCluster(child: Resource<unknown>, namespace = ""): Place {
  return { lane: clusterOf(child), group: namespace };
}
