import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import type { Outcome } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { ForeignReply } from "../../providers/net/foreign-reply.ts";
import type { NomadApi } from "../../providers/nomad/api.ts";
import { isNomadReply, nomadSays } from "../../providers/nomad/errors.ts";
import { isoNow } from "../../runtime/runtime.ts";
import { certificateExpiry, connectNomad } from "./connection.ts";
import type { NomadCluster, NomadClusterState } from "./schema.ts";

/** Shows whether the cluster can be reached, has a leader in the region, and still accepts the token. */
export async function probe(cluster: NomadCluster, context: ResourceContext): Promise<Outcome<NomadClusterState>> {
  const before = cluster.state;
  try {
    const client = await connectNomad(cluster, context);
    await client.checkAddress();
    const hasToken = (await context.unseal(cluster)).spec.properties.token !== undefined;
    const expiries = [certificateExpiry(cluster.spec.properties), hasToken ? await tokenExpiry(client) : undefined];
    const state: NomadClusterState = {
      connectivityStatus: "Connected",
      lastConnectivityTime: isoNow(context.runtime),
      credentialExpiresOn: expiries.filter(Boolean).sort()[0],
    };
    const hasRecovered = before && before.connectivityStatus !== "Connected";
    return { kind: "done", state, signals: hasRecovered ? [cluster.id] : [] };
  } catch (error) {
    const expired = Date.parse(before?.credentialExpiresOn ?? "") <= context.runtime.nowMs();
    const state = { ...before, connectivityStatus: expired ? "Expired" : "Offline" } as const;
    return { kind: "failed", error: asFleetsyncError(error), state };
  }
}

/** Reads fleetsync's own token. Any valid token may read itself, so a refusal means that it is no longer valid. */
async function tokenExpiry(client: NomadApi): Promise<string | undefined> {
  try {
    const call = { what: "describe fleetsync's token", path: "/v1/acl/token/self" };
    const token = await client.call<{ ExpirationTime?: string | null } | null>(call);
    return token?.ExpirationTime ? new Date(token.ExpirationTime).toISOString() : undefined;
  } catch (error) {
    if (nomadSays(error, /ACL support disabled/i)) return undefined;
    // Nomad has just answered, so the cluster is up, and only the expiry is not known.
    if (error instanceof ForeignReply && error.replyStatus < 300) return undefined;
    if (!isNomadReply(error, 403, 404)) throw error;
    const problem = `The cluster '${client.name}' does not accept fleetsync's token.`;
    throw new FleetsyncError("ClusterAuthenticationFailed", { problem, remedy: "Give the cluster a new one." });
  }
}
