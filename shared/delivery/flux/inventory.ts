// Finds the objects in a cluster that belong to one Flux configuration.

import { createHash } from "node:crypto";
import { OWNER_UID_LABEL } from "../../clusters/ownership/marks.ts";
import { isReply } from "../../providers/kubernetes/errors.ts";
import { APPLIED_BY_NAME, type FluxNamespace } from "./namespace.ts";
import {
  APPLIER_KINDS,
  keyOf,
  SOURCE_KINDS,
  type DeliveredObject,
  type LiveObject,
  type Kind,
  type ObjectName,
} from "./plan.ts";

/** The objects with this owner's label. A 403 is ignored for a kind that the configuration does not use. */
export async function listMarked(flux: FluxNamespace, inUse: readonly ObjectName[]): Promise<LiveObject[]> {
  const { scope, owner } = flux.site;
  const kinds: Kind[] = ["Secret", ...(scope === "namespace" ? APPLIER_KINDS : []), ...SOURCE_KINDS, "Kustomization"];
  const lists = await Promise.all(
    kinds.map((kind) =>
      flux.list(kind).catch((error: unknown) => {
        if (isReply(error, 403) && !inUse.some((named) => named.kind === kind)) return [];
        throw error;
      }),
    ),
  );
  return lists.flat().filter(({ metadata }) => metadata.labels?.[OWNER_UID_LABEL] === owner.uid);
}

/**
 * The objects that may be the owner's: the labelled ones, and each of `written` whose label someone has removed or
 * changed. Only their marks can tell.
 */
export async function listCandidates(
  flux: FluxNamespace,
  written: readonly DeliveredObject[],
  wanted: readonly ObjectName[] = [],
): Promise<LiveObject[]> {
  const marked = await listMarked(flux, [...written, ...wanted]);
  const listed = new Set(marked.map(keyOf));
  const unmarked = await Promise.all(written.filter((each) => !listed.has(keyOf(each))).map((each) => flux.read(each)));
  return [...marked, ...unmarked.filter((object) => object !== undefined)];
}

export async function helmReleasesOf(flux: FluxNamespace, objects: readonly LiveObject[]): Promise<LiveObject[]> {
  const names = new Set(objects.filter(({ kind }) => kind === "Kustomization").map(({ name }) => name));
  const releases = names.size > 0 ? await flux.helmReleases() : [];
  return releases.filter(({ metadata }) => names.has(metadata.labels?.[APPLIED_BY_NAME] ?? ""));
}

/** Changes whenever one of the objects does, or one comes or goes. It rests on versions, never on contents. */
export function fingerprint(objects: readonly LiveObject[]): string {
  const versions = objects.map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`).sort();
  return createHash("sha256").update(versions.join()).digest("base64url");
}
