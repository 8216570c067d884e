import { openHost } from "../../clusters/hosts.ts";
import type { ResourceContext } from "../../framework/define.ts";
import { helmReleasesOf, listMarked } from "./inventory.ts";
import { FluxNamespace } from "./namespace.ts";
import { recordOf } from "./ownership.ts";
import type { FluxSite } from "./plan.ts";
import { readStatus, type FluxState } from "./status.ts";

/** Asks the cluster whether Flux reports a failure now. The stored status may be a whole sweep old. */
export async function isFluxFailing(site: FluxSite, state: FluxState, context: ResourceContext): Promise<boolean> {
  const flux = new FluxNamespace(await openHost(site.clusterId, context), site, context);
  // A copy of one of its objects has the owner's label too.
  const objects = (await listMarked(flux, state.delivered ?? [])).filter((object) => recordOf(state, object));
  const releases = await helmReleasesOf(flux, objects);
  return readStatus({ objects, releases, suspend: false }, () => "").complianceState === "Non-Compliant";
}
