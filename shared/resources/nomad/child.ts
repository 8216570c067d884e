import type { z } from "zod";
import type { JsonObject } from "../../common/json.ts";
import { type ResourceId } from "../../engine/resource-id.ts";
import type { Place, Resource, ResourceType, Survey } from "../../engine/resource-type.ts";
import type { NomadHost } from "../clusters/hosts.ts";
import { clusterOf } from "../clusters/parent.ts";
import { OWN_API_VERSION, type ResourceContext } from "../define.ts";
import { failedSurvey } from "../failures.ts";
import { adopt, deletionPolicy, inProperties } from "../fields.ts";
import { findNomadHost } from "./host.ts";
import { NOMAD_CLUSTERS } from "./names.ts";

export const childFields = { adopt, deletionPolicy };

export function nomadNameField(rule: z.ZodString): z.ZodString {
  return rule.describe("Its name in Nomad. Default: the resource's.");
}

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

/** The sweep over resources of one cluster, by one listing. `list` gives the test of whether one is stale. */
export async function surveyByListing<R>(
  resources: readonly R[],
  { clusterId, context }: { clusterId: string | undefined; context: ResourceContext },
  list: (host: NomadHost) => Promise<(resource: R) => boolean>,
): Promise<Survey<R>> {
  try {
    const host = clusterId === undefined ? undefined : await findNomadHost(clusterId, context);
    return host ? { stale: resources.filter(await list(host)), verified: true } : { stale: [], verified: false };
  } catch (error) {
    return failedSurvey(error, resources);
  }
}
