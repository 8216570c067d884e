import { asFleetsyncError } from "../../common/errors.ts";
import type { Outcome } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { isoNow } from "../../runtime/runtime.ts";
import { connect, readCredential } from "./connection.ts";
import type { ClusterState, ConnectedCluster } from "./schema.ts";

/** Asks the API server for its version, which shows whether it can be reached and still accepts the credential. */
export async function probe(cluster: ConnectedCluster, context: ResourceContext): Promise<Outcome<ClusterState>> {
  const before: ClusterState = cluster.state ?? { connectivityStatus: "Connecting" };
  let state = before;
  try {
    const credential = await readCredential(cluster, context);
    // Typed SDKs cannot send a credential when they create a cluster, so it may come with a later PATCH.
    if (!credential) return { kind: "done", state: { connectivityStatus: "Connecting" } };
    state = {
      ...state,
      credentialVersion: credential.version,
      credentialExpiresOn: credential.kubeconfigContext.expiresOn,
    };
    const kubernetesVersion = await (await connect(cluster, context, credential)).version();
    state = {
      ...state,
      kubernetesVersion,
      connectivityStatus: "Connected",
      lastConnectivityTime: isoNow(context.runtime),
    };
    return { kind: "done", state, signals: concernsWatchers(before, state) ? [cluster.id] : [] };
  } catch (error) {
    const expired = Date.parse(state.credentialExpiresOn ?? "") <= context.runtime.nowMs();
    return {
      kind: "failed",
      error: asFleetsyncError(error),
      state: { ...state, connectivityStatus: expired ? "Expired" : "Offline" },
    };
  }
}

/**
 * The resources that deliver to a cluster need a pass when it comes back, and when its kubeconfig rotates in the vault.
 */
function concernsWatchers(before: ClusterState, now: ClusterState): boolean {
  if (before.connectivityStatus === "Connecting") return false;
  return before.connectivityStatus !== "Connected" || before.credentialVersion !== now.credentialVersion;
}
