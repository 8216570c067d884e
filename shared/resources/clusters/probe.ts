import { asFleetsyncError } from "../../common/errors.ts";
import type { Outcome } from "../../engine/resource-type.ts";
import type { ResourcePass } from "../define.ts";
import { warnOfCredential } from "../secrets/expiry.ts";
import { credentialTopic, vaultTopic } from "../topics.ts";
import type { ClusterState, ConnectedCluster } from "./connected-schema.ts";
import { connect, credentialAddress, readCredential } from "./connection.ts";

export async function probe(
  cluster: ConnectedCluster,
  pass: ResourcePass<ClusterState>,
): Promise<Outcome<ClusterState>> {
  const outcome = await askVersion(cluster, pass);
  const { credentialExpiresOn: expiresOn, credentialVersion: version } = outcome.state ?? {};
  return { ...outcome, ...(await warnOfCredential(cluster, { name: "kubeconfig", version, expiresOn }, pass)) };
}

/** The answer shows whether the cluster can be reached and still accepts the credential. */
async function askVersion(cluster: ConnectedCluster, pass: ResourcePass<ClusterState>): Promise<Outcome<ClusterState>> {
  const address = credentialAddress(cluster, pass);
  if (address) {
    await pass.watch([
      vaultTopic(address.vault, address.name),
      credentialTopic(pass.ports.vaults.addresses.identify(address)),
    ]);
  }
  const before: ClusterState = cluster.state ?? { connectivityStatus: "Connecting" };
  let state = before;
  try {
    const credential = await readCredential(cluster, pass);
    // Typed SDKs cannot send a credential when they create a cluster, so it may come with a later PATCH.
    if (!credential) return { kind: "done", state: { connectivityStatus: "Connecting" } };
    state = { ...state, credentialVersion: credential.version, credentialExpiresOn: credential.connection.expiresOn };
    const kubernetesVersion = await (await connect(cluster, pass, credential)).version();
    state = {
      ...state,
      kubernetesVersion,
      connectivityStatus: "Connected",
      lastConnectivityTime: new Date().toISOString(),
    };
    return { kind: "done", state, signals: isNews(before, state) ? [cluster.id] : [] };
  } catch (error) {
    const expired = Date.parse(state.credentialExpiresOn ?? "") <= Date.now();
    return {
      kind: "failed",
      error: asFleetsyncError(error),
      state: { ...state, connectivityStatus: expired ? "Expired" : "Offline" },
    };
  }
}

/** What uses the cluster should look again when it comes back, and when its kubeconfig rotates in the vault. */
function isNews(before: ClusterState, now: ClusterState): boolean {
  return before.connectivityStatus === "Connecting"
    ? false
    : before.connectivityStatus !== "Connected" || before.credentialVersion !== now.credentialVersion;
}
