import { checkClaim, targetTopic } from "../../clusters/ownership/claim.ts";
import { OWNER_ANNOTATION, OWNER_UID_LABEL, type Owner } from "../../clusters/ownership/marks.ts";
import type { Resource } from "../../engine/index.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { DeliveredObject } from "./inventory.ts";
import type { FluxNamespace } from "./namespace.ts";
import { keyOf, type FluxSite, type LiveObject, type ObjectName } from "./plan.ts";

/**
 * Another resource that wants the object. In `delivered`, a Flux configuration has a list of objects, and a secret sync
 * its one Secret.
 */
type Claimant = Resource<unknown, { delivered?: DeliveredObject[] | object }>;

/**
 * Every resource that wants this object watches this topic. A Secret's is the same as a secret sync's, so neither can
 * take the other's Secret.
 */
export function claimTopic({ clusterId, namespace }: FluxSite, named: ObjectName): string {
  return targetTopic(clusterId, namespace, named.kind === "Secret" ? named.name : keyOf(named));
}

/** Throws unless the owner may make or take the object. Resolves to whether that adopts it. */
export async function checkOwnership(
  flux: FluxNamespace,
  { named, found, adopt }: { named: ObjectName; found: LiveObject | undefined; adopt: boolean },
  context: ResourceContext,
): Promise<boolean> {
  const { site } = flux;
  const marks = found && {
    id: found.metadata.annotations?.[OWNER_ANNOTATION],
    uid: found.metadata.labels?.[OWNER_UID_LABEL],
  };
  if (marks?.uid === site.owner.uid) return false;
  const claim = {
    description: `${flux.describe(named)} in the cluster '${flux.clusterName}'`,
    otherName: "other names",
    owner: site.owner,
    adopt,
    found: marks,
    recordedOwner: () => recordedOwner(site, named, context),
  };
  return checkClaim(claim, context);
}

async function recordedOwner(site: FluxSite, named: ObjectName, context: ResourceContext): Promise<Owner | undefined> {
  const holdsIt = ({ state: { delivered } = {} }: Claimant): boolean =>
    Array.isArray(delivered)
      ? delivered.some((each: DeliveredObject) => keyOf(each) === keyOf(named))
      : Boolean(delivered);
  const claimants = await context.store.watchers<Claimant>(claimTopic(site, named));
  return claimants.find((claimant) => claimant.uid !== site.owner.uid && holdsIt(claimant));
}
