import { z } from "zod";
import { asFleetsyncError, hasCode } from "../../common/errors.ts";
import { sameJson } from "../../common/json.ts";
import type { Outcome } from "../../engine/resource-type.ts";
import { listClusterUserCredential } from "../clusters/user-credentials.ts";
import { defineResourceType, OWN_API_VERSION, type ResourcePass } from "../define.ts";
import { inProperties } from "../fields.ts";
import { AccessSpec, CLUSTER_ACCESS, isAksCluster, type AccessState, type ClusterAccess } from "./access-schema.ts";
import { aksClient, clusterIdOf, connectAt, findAddress } from "./host.ts";

export const clusterAccess = defineResourceType<ClusterAccess["spec"], AccessState>({
  type: CLUSTER_ACCESS,
  apiVersions: { [OWN_API_VERSION]: null },
  tracked: false,
  extends: (parent) => !!parent && !parent.parent && isAksCluster(parent.id),
  name: z.string().regex(/^default$/i, "must be 'default'"),
  schema: AccessSpec,
  readOnly: inProperties("connectivityStatus", "kubernetesVersion", "lastConnectivityTime", "lastError"),
  writeRight: "own",
  watched: true,
  place: async (access) => ({ lane: clusterIdOf(access), group: "" }),
  reconcile: lookAtCluster,
  present({ state, problem }) {
    const { address, deliveryError, ...shown } = state ?? { connectivityStatus: "Connecting" };
    return { ...shown, lastError: problem ?? deliveryError };
  },
  actions: { listClusterUserCredential: listClusterUserCredential(clusterIdOf) },
});

/** ARM must know the cluster. Its API server need not answer, since upgrades do without it. */
async function lookAtCluster(access: ClusterAccess, pass: ResourcePass<AccessState>): Promise<Outcome<AccessState>> {
  const aks = aksClient(clusterIdOf(access), pass);
  const cluster = await aks.read();
  const before = access.state;
  const { currentKubernetesVersion, kubernetesVersion } = cluster.properties;
  const state: AccessState = {
    ...before,
    kubernetesVersion: currentKubernetesVersion ?? kubernetesVersion,
    connectivityStatus: "Connected",
    deliveryError: undefined,
  };
  try {
    // Asking for the address is throttled for the whole subscription, so one that works is not asked for again.
    const known = before?.connectivityStatus === "Connected" && cluster.properties.aadProfile && before.address;
    state.address = known || (await findAddress(aks, cluster));
    await (await connectAt(state.address, aks.name, pass)).version();
  } catch (error) {
    if (hasCode(error, "AksThrottled", "AksUnreachable")) throw error;
    const address = hasCode(error, "EntraIntegrationRequired") ? undefined : state.address;
    const deliveryError = asFleetsyncError(error).toBody();
    return { kind: "done", state: { ...state, address, deliveryError, connectivityStatus: "Offline" } };
  }
  const isNews = before && (before.connectivityStatus !== "Connected" || !sameJson(before.address, state.address));
  return {
    kind: "done",
    state: { ...state, lastConnectivityTime: new Date().toISOString() },
    signals: isNews ? [access.id] : [],
  };
}
