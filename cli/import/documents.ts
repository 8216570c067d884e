import { createHash } from "node:crypto";
import { FleetsyncError } from "../../shared/common/errors.ts";
import type { JsonObject } from "../../shared/common/json.ts";
import type { ResourceId } from "../../shared/common/resource-id.ts";
import { parseObjects } from "../../shared/delivery/secret/shape/class-objects.ts";
import { PROVIDER_CLASSES } from "../../shared/resources/secret-syncs/provider-classes.ts";
import { secretSyncs } from "../../shared/resources/secret-syncs/secret-syncs.ts";
import { resolveSource } from "../../shared/delivery/secret/shape/sources.ts";
import { bindTemplates } from "../../shared/delivery/secret/shape/templates.ts";
import { idInScope } from "../client/kinds.ts";
import { toManifest } from "../manifests/manifest.ts";
import { compare } from "../manifests/plan.ts";
import type { Wanted } from "./wanted.ts";

export interface Login {
  clientId: string;
  tenantId: string;
  serviceAccount: string;
}

export type ManifestDocument = JsonObject & { id: string };

/** A name that does not fit ends in a hash of the whole, so that two never become one. */
function fitted(name: string, maxLength: number, whole = name): string {
  if (name.length <= maxLength && name === whole) return name;
  const hash = createHash("sha256").update(whole).digest("hex").slice(0, 8);
  return `${name.slice(0, maxLength - 9).replace(/[^a-z0-9]+$/, "")}-${hash}`;
}

/** A custom location, a class and a sync. Their names hold the cluster's, so several clusters can share a scope. */
export function documentsFor(wanted: Wanted, cluster: ResourceId, login: Login): ManifestDocument[] {
  const { namespace } = wanted.from;
  const lower = cluster.name.toLowerCase();
  const stem = fitted(
    lower
      .replace(/[^a-z0-9-]/g, "-")
      .replace(/^-*/, "")
      .replace(/-*$/, "") || "cluster",
    30,
    lower,
  );
  const location = idInScope("Microsoft.ExtendedLocation/customLocations", fitted(`${stem}_${namespace}`, 63));
  const name = fitted(`${stem}.${namespace}.${wanted.targetName}`, 253);
  const extendedLocation = { type: "CustomLocation", name: location };
  const { clientId, tenantId, serviceAccount } = login;
  const sync = {
    secretProviderClassName: name,
    serviceAccountName: serviceAccount,
    kubernetesSecretType: wanted.type,
    targetName: wanted.targetName,
    adopt: true,
    // So that backing out of the move deletes nothing either.
    deletionPolicy: "Retain",
    objectSecretMapping: wanted.mappings.length > 0 ? wanted.mappings : undefined,
    templates: wanted.templates,
    find: wanted.find,
    secretLabels: wanted.labels,
    secretAnnotations: wanted.annotations,
  };
  return [
    { id: location, properties: { hostResourceId: cluster.id, namespace } },
    {
      id: idInScope(PROVIDER_CLASSES, name),
      extendedLocation,
      properties: { keyvaultName: wanted.vault, clientId, tenantId, objects: wanted.objects },
    },
    { id: idInScope(secretSyncs.type, name), extendedLocation, properties: sync },
  ];
}

/** Why the service would refuse these documents, or could not deliver them, as far as that shows in their text. */
export function refusalOf(wanted: Wanted, make: () => ManifestDocument[]): string | undefined {
  try {
    for (const value of make()) compare(toManifest({ value, where: () => "" }), undefined);
    const objects = parseObjects(wanted.objects);
    for (const { sourcePath } of wanted.mappings) resolveSource(sourcePath, objects);
    bindTemplates(wanted.templates, objects, "templates");
    return undefined;
  } catch (error) {
    if (error instanceof FleetsyncError) return error.message;
    throw error;
  }
}
