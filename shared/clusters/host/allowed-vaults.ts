// A cluster's `allowedVaults`: which vault objects the service's own identity may copy to which of its namespaces.

import { z } from "zod";
import { sameText } from "../../common/resource-id.ts";
import { vaultName } from "../../framework/fields.ts";

const AllowedVault = z.strictObject({
  name: vaultName,
  namespaces: z
    .array(z.string().regex(/^[A-Za-z0-9-]{1,128}$/, "must be a namespace's name, with no wildcard"))
    .max(500)
    .optional()
    .describe("Omitted: every namespace."),
  secretPrefixes: z
    .array(z.string().regex(/^[A-Za-z0-9-]{1,127}$/, "must be the start of a secret's name, with no wildcard"))
    .max(500)
    .optional()
    .describe("Omitted: every object in the vault."),
});

export const allowedVaults = z
  .array(AllowedVault)
  .max(500)
  .optional()
  .describe("What the service's own identity may copy to this cluster. Default: nothing.");

export type AllowedVaults = z.output<typeof allowedVaults>;

/** Vault and object names compare without case, as Azure compares them. An empty list allows nothing. */
export function allows(allowed: AllowedVaults, wanted: { vault: string; namespace: string; name: string }): boolean {
  const name = wanted.name.toLowerCase();
  return allowedPrefixes(allowed, wanted).some((prefix) => name.startsWith(prefix));
}

/** Whether any name that starts with `prefix` is allowed. */
export function allowsSome(
  allowed: AllowedVaults,
  wanted: { vault: string; namespace: string; prefix: string },
): boolean {
  const start = wanted.prefix.toLowerCase();
  return allowedPrefixes(allowed, wanted).some((prefix) => start.startsWith(prefix) || prefix.startsWith(start));
}

function allowedPrefixes(allowed: AllowedVaults, { vault, namespace }: { vault: string; namespace: string }): string[] {
  return (allowed ?? [])
    .filter((entry) => sameText(entry.name, vault) && (entry.namespaces?.includes(namespace) ?? true))
    .flatMap((entry) => entry.secretPrefixes?.map((prefix) => prefix.toLowerCase()) ?? [""]);
}
