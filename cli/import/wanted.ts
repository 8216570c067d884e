import type { Field, Foreign } from "./fields.ts";

/** A vault, and the workload identity with which it was read, if fleetsync can go on using that. */
export interface VaultLogin {
  vault: string;
  tenantId?: string;
  federated?: { clientId: string; serviceAccount: string };
}

/** One Secret, in fleetsync's terms. */
export interface Wanted extends VaultLogin {
  from: Foreign;
  targetName: string;
  type: string;
  /** The provider class's `objects`. */
  objects: string;
  mappings: { sourcePath: string; targetKey: string; property?: string }[];
  templates?: Record<string, string>;
  find?: { namePrefix?: string; tags?: Record<string, string> };
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export function textMap(field: Field): Record<string, string> | undefined {
  const entries = field.entries().map(([key, value]): [string, string] => [key, value.text() ?? ""]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function noteCloud(field: Field): void {
  if (field.is("", "PublicCloud", "AzurePublicCloud")) return;
  field.note("is a setting of the service: FLEETSYNC_VAULT_SUFFIX and AZURE_AUTHORITY_HOST");
}
