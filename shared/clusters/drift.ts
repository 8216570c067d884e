// What the deliveries' drift checks share. The periodic sweep runs those checks to find the resources that need a pass.

import { asFleetsyncError } from "../common/errors.ts";
import type { DriftReport } from "../engine/index.ts";
import type { ResourceContext } from "../framework/define.ts";
import type { NomadHost } from "./host/host.ts";
import { findNomadHost } from "./nomad/host.ts";

/**
 * Checks the resources of one Nomad cluster with a single list call. `list` makes the call, and returns the test of
 * whether a resource is stale.
 */
export async function detectDriftByListing<R>(
  resources: readonly R[],
  { clusterId, context }: { clusterId: string | undefined; context: ResourceContext },
  list: (host: NomadHost) => Promise<(resource: R) => boolean>,
): Promise<DriftReport<R>> {
  try {
    const host = clusterId === undefined ? undefined : await findNomadHost(clusterId, context);
    return host ? { stale: resources.filter(await list(host)), verified: true } : { stale: [], verified: false };
  } catch (error) {
    return driftAfterFailure(error, resources);
  }
}

/**
 * For a list call that failed. In an outage no resource gets a pass: each would only time out, and the cluster's own
 * status reports it. After a permanent error, such as a missing right, each gets one, so that its status shows the
 * cause.
 */
export function driftAfterFailure<R>(error: unknown, resources: readonly R[]): DriftReport<R> {
  return { stale: asFleetsyncError(error).transient ? [] : resources, verified: false };
}
