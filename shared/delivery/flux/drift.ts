import { driftAfterFailure } from "../../clusters/drift.ts";
import { findHost } from "../../clusters/hosts.ts";
import type { Resource, DriftReport } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { fingerprint, helmReleasesOf, listMarked } from "./inventory.ts";
import { FluxNamespace } from "./namespace.ts";
import { mayBeWanted } from "./objects.ts";
import { ownedAmong, recordOf } from "./ownership.ts";
import type { FluxSite, ObjectName } from "./plan.ts";
import type { FluxState } from "./status.ts";

/**
 * The drift check for the configurations of one namespace. It costs one list call for each kind, and decrypts nothing.
 * The passes that it causes reuse those lists, so refreshing a changed status costs no further request.
 */
export async function detectFluxDrift<R extends Resource<unknown>>(
  resources: readonly R[],
  context: ResourceContext,
  describe: (resource: R) => { site: FluxSite; state: FluxState | undefined },
): Promise<DriftReport<R>> {
  const [first] = resources;
  try {
    const host = first && (await findHost(describe(first).site.clusterId, context));
    if (!host) return { stale: [], verified: false };
    const stale = await Promise.all(
      resources.map(async (resource) => {
        const { site, state } = describe(resource);
        const flux = new FluxNamespace(host, site, context);
        const labelled = await listMarked(flux, state?.delivered ?? []);
        // Any change to a recorded object shows in the fingerprint, so only the others need their marks checked.
        const recorded = labelled.filter((object) => recordOf(state, object));
        const others = labelled.filter((object) => !recorded.includes(object));
        const isNamedBySpec = (named: ObjectName): boolean => !!resource.deleting && mayBeWanted(site, named);
        const objects = [...recorded, ...(await ownedAmong(others, { site, state, isNamedBySpec }, context))];
        if (resource.deleting) return objects.length > 0;
        return fingerprint([...objects, ...(await helmReleasesOf(flux, objects))]) !== state?.fingerprint;
      }),
    );
    return { stale: resources.filter((_, index) => stale[index]), verified: true };
  } catch (error) {
    return driftAfterFailure(error, resources);
  }
}
