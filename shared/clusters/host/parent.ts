import { parseResourceId } from "../../common/resource-id.ts";

/** The id of the cluster that a resource is a child or an extension of. */
export function clusterOf({ id }: { id: string }): string {
  return parseResourceId(id).parent?.id ?? id;
}
