import type { HostKind } from "../host/host.ts";
import { connect } from "./connection.ts";
import { probe } from "./probe.ts";
import { CONNECTED_CLUSTERS, type ConnectedCluster } from "./schema.ts";

export const connectedHosts: HostKind<ConnectedCluster> = {
  type: CONNECTED_CLUSTERS,
  platform: "kubernetes",
  probe,
  open: async (cluster, context) => ({
    platform: "kubernetes",
    id: cluster.id,
    name: cluster.name,
    revision: `${cluster.uid} ${cluster.generation} ${cluster.state?.credentialVersion}`,
    allowedVaults: cluster.spec.properties.allowedVaults,
    client: await connect(cluster, context),
  }),
};
