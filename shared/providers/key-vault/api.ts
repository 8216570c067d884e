import type { Sensitive } from "../../common/sensitive.ts";

export type VaultObjectType = "secret" | "cert" | "key";

/** How a message names each type. */
export const NOUNS = { secret: "secret", cert: "certificate", key: "key" };

/** One version of something in a vault, as it was read. */
export interface VaultObject {
  type: VaultObjectType;
  name: string;
  version: string;
  /** A secret as stored; for `cert` the public certificate as PEM; for `key` the public key as SPKI PEM. */
  value: Sensitive<string>;
  contentType?: string;
  tags?: Record<string, string>;
  /** ISO 8601. */
  expiresOn?: string;
  /** ISO 8601. */
  notBefore?: string;
}
