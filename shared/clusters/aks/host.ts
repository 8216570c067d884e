import { clusterOf, type HostKind } from "../host/host.ts";
import { accessId, MANAGED_CLUSTERS, type ClusterAccess } from "./access-schema.ts";
import { connectAt, findAddress } from "./connection.ts";
import { probe } from "./probe.ts";

export const aksHosts: HostKind<ClusterAccess> = {
  type: MANAGED_CLUSTERS,
  platform: "kubernetes",
  registrationId: accessId,
  probe,
  async open(access, context) {
    const id = clusterOf(access);
    const aks = context.ports.clusters.aks(id);
    const address = access.state?.address ?? (await findAddress(aks, await aks.read()));
    return {
      platform: "kubernetes",
      id,
      name: aks.name,
      revision: `${access.uid} ${access.generation} ${address.server}`,
      allowedVaults: access.spec.properties.allowedVaults,
      client: await connectAt(address, aks.name, context),
    };
  },
};
