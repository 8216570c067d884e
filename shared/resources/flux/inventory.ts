import { createHash } from "node:crypto";
import { FleetsyncError, hasCode } from "../../common/errors.ts";
import { sameText, tryResourceId } from "../../engine/resource-id.ts";
import type { Resource } from "../../engine/resource-type.ts";
import { isReply } from "../../providers/kubernetes/errors.ts";
import type { ResourceContext } from "../define.ts";
import { OWNER_ANNOTATION, OWNER_UID_LABEL } from "../secrets/kubernetes-target.ts";
import { targetTopic } from "../secrets/ownership.ts";
import { APPLIED_BY_NAME, type FluxNamespace } from "./namespace.ts";
import { APPLIER_KINDS, keyOf, SOURCE_KINDS, type FluxSite, type Found, type Kind, type Named } from "./plan.ts";

/** Flux's own status updates also move an object's version, so a fenced write loses now and then. */
const WRITE_ATTEMPTS = 5;

/** An object that this owner made or adopted. */
export interface Written extends Named {
  uid: string;
  /** For kinds that are listed by metadata alone: at this version it held the fields with this keyed hash. */
  held?: { version: string; digest: string };
}

/** The objects that bear this owner's mark. An unused kind that the credential may not list is passed over. */
export async function listMarked(space: FluxNamespace, inUse: readonly Named[]): Promise<Found[]> {
  const { scope, owner } = space.site;
  const kinds: Kind[] = ["Secret", ...(scope === "namespace" ? APPLIER_KINDS : []), ...SOURCE_KINDS, "Kustomization"];
  const lists = await Promise.all(
    kinds.map((kind) =>
      space.list(kind).catch((error: unknown) => {
        if (isReply(error, 403) && !inUse.some((named) => named.kind === kind)) return [];
        throw error;
      }),
    ),
  );
  return lists.flat().filter(({ metadata }) => metadata.labels?.[OWNER_UID_LABEL] === owner.uid);
}

/** The same, and each of `written` that has lost its marks: it is known by its uid. */
export async function listOwned(
  space: FluxNamespace,
  written: readonly Written[],
  wanted: readonly Named[] = [],
): Promise<Found[]> {
  const marked = await listMarked(space, [...written, ...wanted]);
  const listed = new Set(marked.map(keyOf));
  const unlisted = written.filter((each) => !listed.has(keyOf(each)));
  const stripped = await Promise.all(
    unlisted.map(async (each) => {
      const object = await space.read(each);
      const markedUid = object?.metadata.labels?.[OWNER_UID_LABEL];
      const owned = markedUid ? markedUid === space.site.owner.uid : object?.metadata.uid === each.uid;
      return object && owned ? [object] : [];
    }),
  );
  return [...marked, ...stripped.flat()];
}

export async function helmReleasesOf(space: FluxNamespace, objects: readonly Found[]): Promise<Found[]> {
  const names = new Set(objects.filter(({ kind }) => kind === "Kustomization").map(({ name }) => name));
  const releases = names.size > 0 ? await space.helmReleases() : [];
  return releases.filter(({ metadata }) => names.has(metadata.labels?.[APPLIED_BY_NAME] ?? ""));
}

/** Changes whenever one of the objects does, or one comes or goes. It rests on versions, never on contents. */
export function fingerprint(objects: readonly Found[]): string {
  const versions = objects.map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`).sort();
  return createHash("sha256").update(versions.join()).digest("base64url");
}

/** Watched by all that want this object. A Secret's is the one that secret syncs use, so the two see each other. */
export function claimTopic({ clusterId, namespace }: FluxSite, named: Named): string {
  return targetTopic(clusterId, namespace, named.kind === "Secret" ? named.name : keyOf(named));
}

/** Throws unless the owner may make or take an object that is not yet its own. Resolves to whether that adopts it. */
export async function checkClaim(
  space: FluxNamespace,
  { named, found, adopt }: { named: Named; found: Found | undefined; adopt: boolean },
  context: ResourceContext,
): Promise<boolean> {
  const { owner } = space.site;
  const [markedId, markedUid] = [
    found?.metadata.annotations?.[OWNER_ANNOTATION],
    found?.metadata.labels?.[OWNER_UID_LABEL],
  ];
  if (markedUid === owner.uid) return false;
  const description = `${space.describe(named)} in the cluster '${space.clusterName}'`;
  const marked = markedId && tryResourceId(markedId) ? await context.get(markedId) : undefined;
  const rival = marked && marked.uid === markedUid ? marked : await recordedOwner(space.site, named, context);
  if (rival) {
    const remedy = "Delete that resource, or choose other names.";
    throw new FleetsyncError("TargetOwnedByAnother", {
      problem: `The ${description} belongs to '${rival.id}'.`,
      remedy,
    });
  }
  // What a deleted resource with the same id left behind is still ours.
  if (!found || sameText(markedId, owner.id)) return false;
  if (adopt) return true;
  throw new FleetsyncError("TargetNotOwned", {
    problem: `The ${description} exists already, and this resource did not make it.`,
    remedy: "Set adopt to take it over, or choose other names.",
  });
}

/** An owner whose object has just been deleted, or stripped of its marks, is still the owner. */
async function recordedOwner(
  site: FluxSite,
  named: Named,
  context: ResourceContext,
): Promise<{ id: string } | undefined> {
  const claimants = await context.watchers<Resource<unknown, { delivered?: Written[] | object }>>(
    claimTopic(site, named),
  );
  return claimants.find(({ uid, state: { delivered } = {} }) => {
    const holds = Array.isArray(delivered)
      ? delivered.some((each: Written) => keyOf(each) === keyOf(named))
      : delivered;
    return uid !== site.owner.uid && holds;
  });
}

/** A lost fence means that the decision was made on an old reading, so the whole attempt is made anew. */
export async function startingOver<Result>(attempt: () => Promise<Result>, left = WRITE_ATTEMPTS): Promise<Result> {
  try {
    return await attempt();
  } catch (error) {
    if (!hasCode(error, "TargetChanged") || left === 1) throw error;
    return startingOver(attempt, left - 1);
  }
}
