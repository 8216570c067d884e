import { asFleetsyncError } from "../common/errors.ts";
import type { DriftReport } from "../engine/index.ts";
import type { ResourceContext } from "../framework/define.ts";
import type { NomadHost } from "./host/host.ts";
import { findNomadHost } from "./nomad/host.ts";

/** The sweep over resources of one cluster, by one listing. `list` gives the test of whether one is stale. */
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

/** An outage shows on the cluster itself. After a refusal, each resource looks for itself, and reports the cause. */
export function driftAfterFailure<R>(error: unknown, resources: readonly R[]): DriftReport<R> {
  return { stale: asFleetsyncError(error).transient ? [] : resources, verified: false };
}
