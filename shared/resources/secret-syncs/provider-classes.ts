import { LRUCache } from "lru-cache";
import { z } from "zod";
import { parseObjects, type ClassObject } from "../../delivery/secret/shape/class-objects.ts";
import type { Resource } from "../../engine/index.ts";
import { defineResourceType } from "../../framework/define.ts";
import { dnsSubdomain, guid, vaultName } from "../../framework/fields.ts";
import { extendedLocation, locationReference } from "../clusters/custom-locations.ts";

export const PROVIDER_CLASSES = "Microsoft.SecretSyncController/azureKeyVaultSecretProviderClasses";
export const SECRET_SYNC_VERSIONS = { "2024-08-21-preview": null };

const ProviderClassSpec = z.strictObject({
  extendedLocation: extendedLocation.optional(),
  properties: z.strictObject({
    keyvaultName: vaultName,
    clientId: guid.describe("The service's own client id, or an application that trusts a cluster's ServiceAccount."),
    tenantId: guid,
    objects: z.string().optional().describe("YAML that lists the vault's objects."),
  }),
});
export type ProviderClass = Resource<z.output<typeof ProviderClassSpec>, undefined>;

export const providerClasses = defineResourceType({
  type: PROVIDER_CLASSES,
  schema: ProviderClassSpec,
  api: { versions: SECRET_SYNC_VERSIONS, tracked: true, name: dnsSubdomain },
  fields: { createOnly: ["extendedLocation.name"] },
  admission: {
    references: (spec) => (spec.extendedLocation ? [locationReference(spec.extendedLocation)] : []),
    check: async (draft) => void objectsOf(draft),
  },
  controller: { watched: true },
});

/** Parsing the YAML costs far more than the rest of a pass, and many classes have the same text. */
const parsed = new LRUCache<string, readonly ClassObject[]>({
  maxSize: 8_000_000,
  sizeCalculation: (_, text) => text.length + 200,
  memoMethod: (text) => parseObjects(text),
});

export function objectsOf({ spec }: ProviderClass): readonly ClassObject[] {
  return parsed.memo(spec.properties.objects ?? "");
}
