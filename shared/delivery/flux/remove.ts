import { findHost } from "../../clusters/hosts.ts";
import { checkOrder } from "../../clusters/ownership/access.ts";
import { blocksDelete } from "../../clusters/ownership/claim.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import type { Decision, Outcome, Resource } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { listCandidates } from "./inventory.ts";
import { FluxNamespace } from "./namespace.ts";
import { mayBeWanted } from "./objects.ts";
import { ownedAmong, recordedIn, type OwnedObject } from "./ownership.ts";
import { APPLIER_KINDS, type FluxSite, type LiveObject, type ObjectName } from "./plan.ts";
import { findCycle } from "./spec/rules.ts";
import type { FluxState } from "./status.ts";

const POLL_MS = 1000;

const isKustomization = ({ kind }: LiveObject): boolean => kind === "Kustomization";
const isTerminating = ({ metadata }: LiveObject): boolean => !!metadata.deletionTimestamp;

/**
 * Which of these unwanted objects can be deleted now. A Kustomization waits for those that depend on it, because
 * pruning an operator before its custom resources leaves them stuck.
 */
export function deletableNow(unwanted: readonly LiveObject[]): LiveObject[] {
  const graph = new Map(
    unwanted.filter(isKustomization).map(({ name, spec }) => [name, spec?.dependsOn?.map((on) => on.name) ?? []]),
  );
  // Only an edit by hand can make a cycle. No order is right then, so all are deleted at once.
  const needed = new Set(findCycle(graph) ? [] : [...graph.values()].flat());
  return unwanted.filter((object) => !isTerminating(object) && !(isKustomization(object) && needed.has(object.name)));
}

/**
 * Deletes the owner's objects, Kustomizations first, and says what it still waits for. It never clears a finalizer. With
 * an `order`, it deletes none while any is ahead of the store.
 */
export async function removeFlux(
  site: FluxSite,
  { state, deleting, goneAtMs }: Pick<Resource<unknown, FluxState>, "state" | "deleting" | "goneAtMs">,
  pass: ResourcePass<unknown>,
  order?: WriteOrder,
): Promise<Outcome<never>> {
  // An object that has lost the owner's label may have been handed on since the delete, or to another installation.
  const unlabelled = goneAtMs === undefined && state?.yieldedAt === undefined ? recordedIn(state) : [];
  const isNamedBySpec = (named: ObjectName): boolean => mayBeWanted(site, named);
  try {
    const host = await findHost(site.clusterId, pass);
    if (!host) return { kind: "done" };
    const flux = new FluxNamespace(host, site, pass);
    const listOwned = async (): Promise<OwnedObject[]> =>
      ownedAmong(await listCandidates(flux, unlabelled), { site, state, isNamedBySpec }, pass);
    const waitingFor = await removeInOrder(flux, { listOwned, order, force: !!deleting?.force }, pass);
    return waitingFor ? { kind: "again", afterMs: POLL_MS, waitingFor } : { kind: "done" };
  } catch (thrown) {
    if (blocksDelete(thrown, state)) throw thrown;
    return { kind: "done" };
  }
}

/** Goes as far as it can without waiting. Resolves to what holds it up, if anything does. */
async function removeInOrder(
  flux: FluxNamespace,
  {
    listOwned,
    order,
    force,
  }: { listOwned: () => Promise<OwnedObject[]>; order: WriteOrder | undefined; force: boolean },
  pass: ResourcePass<unknown>,
): Promise<string | undefined> {
  const deleted = new Set<string>();
  async function read(): Promise<Decision<{ waitingFor: string | undefined } | "deleted some">> {
    const owned = await listOwned();
    const toDelete = nextToDelete(owned, force).filter(({ metadata }) => !deleted.has(metadata.uid));
    if (toDelete.length === 0) return { result: { waitingFor: describeWait(flux, owned) } };
    return {
      async write() {
        if (order) for (const object of owned) checkOrder(object.ownership, order, flux.describeInCluster(object));
        for (const object of toDelete) {
          await flux.delete(object);
          deleted.add(object.metadata.uid);
        }
        return "deleted some";
      },
    };
  }
  for (;;) {
    const layer = await pass.apply({ watch: [], read });
    if (layer !== "deleted some") return layer.waitingFor;
  }
}

/**
 * Flux prunes with the applier's ServiceAccount, so even a forced delete leaves that and its RoleBinding until the
 * Kustomizations have gone.
 */
function nextToDelete(owned: readonly LiveObject[], force: boolean): LiveObject[] {
  if (!owned.some(isKustomization)) return deletableNow(owned).reverse();
  if (!force) return deletableNow(owned.filter(isKustomization));
  return owned.filter((object) => !isTerminating(object) && !APPLIER_KINDS.includes(object.kind)).reverse();
}

function describeWait(flux: FluxNamespace, owned: readonly LiveObject[]): string | undefined {
  const blocking = owned.filter(isTerminating);
  const [first = owned[0], ...others] = blocking.some(isKustomization) ? blocking.filter(isKustomization) : blocking;
  if (!first) return undefined;
  const finalizers = first.metadata.finalizers?.slice(0, 5).join(", ") ?? "none";
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  return `the ${flux.describe(first)} (finalizers: ${finalizers})${more} to go; forceDelete=true ends the wait`;
}
