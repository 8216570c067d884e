import { openHost } from "../../clusters/hosts.ts";
import { groupBy } from "../../common/collections.ts";
import type { Warning } from "../../common/warnings.ts";
import { openWorkloads } from "../../delivery/workloads/open.ts";
import { labelOf } from "../../delivery/workloads/workload.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { TargetSpec } from "./payloads/payload.ts";
import type { Variant } from "./spec/schema.ts";

interface Site {
  spec: Pick<TargetSpec, "clusterId" | "namespace">;
  variant: Variant;
}

/**
 * For a dry run. A name in `restart` need not match in every namespace, but one that matches nowhere is most likely
 * misspelt, and its rollouts would complete with nothing restarted and nothing checked.
 */
export async function missingWorkloadWarnings(sites: readonly Site[], context: ResourceContext): Promise<Warning[]> {
  const sightings = await Promise.all(sites.map((site) => lookForWorkloads(site, context)));
  const missing = [...groupBy(sightings.flat(), ({ label }) => label)]
    .filter(([, all]) => !all.some(({ exists }) => exists))
    .map(([label]) => label);
  if (missing.length === 0) return [];
  const message = `restart names ${missing.join(", ")}, which no member that answers has, so nothing would be restarted or checked by that name.`;
  return [{ code: "WorkloadNotFound", message }];
}

/** A cluster that cannot tell counts neither way. The dry run's changes say what is wrong with it. */
async function lookForWorkloads(
  { spec: { clusterId, namespace }, variant }: Site,
  context: ResourceContext,
): Promise<{ label: string; exists: boolean }[]> {
  const named = variant.secret?.restart;
  if (!named?.length) return [];
  try {
    const workloads = openWorkloads(await openHost(clusterId, context), namespace, named);
    return await Promise.all(
      workloads.map(async (each) => ({ label: labelOf(each.ref), exists: !!(await each.read()) })),
    );
  } catch {
    return [];
  }
}
