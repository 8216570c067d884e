import { asFleetsyncError, hasCode } from "../../common/errors.ts";
import { sameJson } from "../../common/json.ts";
import type { Outcome } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { isoNow } from "../../runtime/runtime.ts";
import { clusterOf } from "../host/host.ts";
import type { AccessState, ClusterAccess } from "./access-schema.ts";
import { connectAt, findAddress } from "./connection.ts";

/**
 * Fails if ARM does not know the cluster. An API server that does not answer only makes the cluster `Offline`, with a
 * `deliveryError`: upgrades go through ARM, and still work.
 */
export async function probe(access: ClusterAccess, context: ResourceContext): Promise<Outcome<AccessState>> {
  const aks = context.ports.clusters.aks(clusterOf(access));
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
    // ARM throttles the call that gives the address for the whole subscription, so one that worked last time is reused.
    const known = before?.connectivityStatus === "Connected" && cluster.properties.aadProfile && before.address;
    state.address = known || (await findAddress(aks, cluster));
    await (await connectAt(state.address, aks.name, context)).version();
  } catch (error) {
    if (hasCode(error, "AksThrottled", "AksUnreachable")) throw error;
    const address = hasCode(error, "EntraIntegrationRequired") ? undefined : state.address;
    const deliveryError = asFleetsyncError(error).toBody();
    return { kind: "done", state: { ...state, address, deliveryError, connectivityStatus: "Offline" } };
  }
  const concernsWatchers =
    before && (before.connectivityStatus !== "Connected" || !sameJson(before.address, state.address));
  return {
    kind: "done",
    state: { ...state, lastConnectivityTime: isoNow(context.runtime) },
    signals: concernsWatchers ? [access.id] : [],
  };
}
