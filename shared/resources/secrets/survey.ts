import { asFleetsyncError } from "../../common/errors.ts";
import type { Resource, Survey } from "../../engine/resource-type.ts";
import { SharedReads } from "../../providers/shared-reads.ts";
import { findHost } from "../clusters/hosts.ts";
import type { ResourceContext } from "../define.ts";
import { perService } from "../ports.ts";
import type { DeliveryPlan } from "./delivery.ts";
import { readDesired, revisionOf } from "./desired.ts";
import { secretSpace } from "./platforms.ts";
import { isReady, type SyncState } from "./status.ts";
import { placeOf } from "./sync-plan.ts";
import { sameFence, type SecretSpace } from "./target.ts";

type Listing = Awaited<ReturnType<SecretSpace["list"]>>;

const listings = perService(() => new SharedReads<Listing>());

/**
 * The sweep over the Secrets of one namespace, in two halves that do not wait for each other: the delivered
 * versions against the vault's, and each object's metadata against our last write.
 */
export async function surveySecrets<R extends Resource<unknown, SyncState>>(
  resources: readonly R[],
  context: ResourceContext,
  how: { nameOf(resource: R): string; plan(resource: R, context: ResourceContext): Promise<DeliveryPlan> },
): Promise<Survey<R>> {
  const isBehindVault = async (resource: R): Promise<boolean> => {
    const delivered = resource.state?.delivered;
    if (resource.deleting) return false;
    if (!delivered || !isReady(resource.state)) return true;
    const { recipe } = await how.plan(resource, context);
    const { origins, failures } = await readDesired(recipe, context, delivered.origins);
    const dates = (list: typeof origins): string =>
      list.map((origin) => `${origin.expiresOn} ${origin.notBefore}`).join();
    return (
      failures.length > 0 ||
      revisionOf(recipe, origins) !== delivered.revision ||
      dates(origins) !== dates(delivered.origins)
    );
  };
  const [listing, behind] = await Promise.all([
    listPlace(resources[0], context),
    Promise.all(resources.map((resource) => isBehindVault(resource).catch(() => true))),
  ]);
  const hasDrifted = (resource: R): boolean => {
    if (listing === "unreachable") return false;
    if (listing === "refused") return true;
    const listed = listing.get(how.nameOf(resource));
    return resource.deleting
      ? listed?.ownerUid === resource.uid
      : !sameFence(listed?.fence, resource.state?.delivered?.fence);
  };
  return {
    stale: resources.filter((resource, index) => behind[index] || hasDrifted(resource)),
    verified: listing !== "unreachable",
  };
}

/** An outage shows on the cluster itself. After a refusal, each resource looks for itself, and reports the cause. */
async function listPlace(
  resource: Resource<unknown> | undefined,
  context: ResourceContext,
): Promise<Listing | "unreachable" | "refused"> {
  if (!resource) return "unreachable";
  const { lane, group } = placeOf(resource);
  try {
    const host = await findHost(lane, context);
    if (!host) return "unreachable";
    // The pages of one sweep share a namespace's listing.
    return await listings(context.ports).read(`${host.revision} ${group}`, context.freshAfter, () =>
      secretSpace(host, group).list(),
    );
  } catch (error) {
    return asFleetsyncError(error).transient ? "unreachable" : "refused";
  }
}
