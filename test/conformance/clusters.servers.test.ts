import { inject } from "vitest";
import { kubeconfigFor } from "../../sandbox/kubernetes.ts";
import { ids } from "../support/sites.ts";
import { describeConformance } from "./replay.ts";

const [east] = inject("clusters");

describeConformance({
  provider: "Microsoft.Kubernetes",
  files: ["2021-10-01", "2024-01-01"].map(
    (version) => `hybridkubernetes/resource-manager/Microsoft.Kubernetes/stable/${version}/connectedClusters.json`,
  ),
  extraFields: ["isDataAction"],
  refused: { ConnectedCluster_ListClusterUserCredential: 400 },
});

describeConformance({
  provider: "Microsoft.ExtendedLocation",
  files: ["stable/2021-08-15", "preview/2021-08-31-preview"].map(
    (version) => `extendedlocation/resource-manager/Microsoft.ExtendedLocation/${version}/customlocations.json`,
  ),
  refused: {
    CustomLocations_FindTargetResourceGroup: 404,
    ResourceSyncRules_ListByCustomLocationID: 404,
    ResourceSyncRules_Get: 404,
    ResourceSyncRules_CreateOrUpdate: 404,
    ResourceSyncRules_Update: 404,
    ResourceSyncRules_Delete: 404,
  },
  async arrange({ world, group }) {
    const hostResourceId = ids.cluster(group, "host");
    const properties = { kubeconfig: kubeconfigFor(east, east.adminToken) };
    await world.api.put(hostResourceId, { location: "westeurope", properties });
    return { adapt: (body) => body.properties?.hostResourceId && Object.assign(body.properties, { hostResourceId }) };
  },
});
