import type { TokenCredential } from "@azure/core-auth";
import type { VaultObject, VaultObjectType } from "./api.ts";

/** What the three SDKs all say of one version. */
export interface VersionProperties {
  name?: string;
  version?: string;
  enabled?: boolean;
  createdOn?: Date;
  expiresOn?: Date;
  notBefore?: Date;
  contentType?: string;
  tags?: Record<string, string>;
}

export type CallOptions = { abortSignal: AbortSignal };

/** One type of object in one vault, through its own SDK. */
export interface ObjectClient {
  get(name: string, version: string | undefined, options: CallOptions): Promise<VaultObject>;
  versions(name: string, options: CallOptions): AsyncIterable<VersionProperties>;
  /** Every object, as its newest version describes it, but with no version id. */
  all(options: CallOptions): AsyncIterable<VersionProperties>;
}

/** Its calls reject as the SDKs do, with an error that has the `statusCode` of the reply, if there was one. */
export type OpenObjectClient = (
  type: VaultObjectType,
  url: string,
  credential: TokenCredential,
) => Promise<ObjectClient>;
