import type { ClusterEndpoint } from "../net/transport.ts";

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  deletionTimestamp?: string;
  finalizers?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string }[];
}

export interface KubeCall {
  /** Completes "refused to ...", such as `read the Secret 'shop/db'`. */
  what: string;
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string>;
  /** A string is sent as it is. */
  body?: unknown;
  /** Default: a merge patch for PATCH, and otherwise plain JSON. */
  contentType?: string;
  /** Asks for the metadata alone, which is smaller and holds no values. */
  metadataOnly?: boolean;
  /** Lets an error quote the server. Only for calls that carry nothing secret. */
  quote?: boolean;
}

/** A path in which each interpolated value is one segment, whatever it holds. */
export function kubePath(literals: TemplateStringsArray, ...values: string[]): string {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

/** One Kubernetes API server, under one credential. */
export interface KubernetesApi {
  /** Without the credential. */
  readonly endpoint: Readonly<ClusterEndpoint>;
  /** Throws for any status but 2xx, and `isReply` tells which it was. A reply that is not Kubernetes's is transient. */
  call<Body>(call: KubeCall): Promise<Body>;
  /** Resolves to nothing when there is no such object. */
  find<Body>(call: KubeCall): Promise<Body | undefined>;
  /** Every page of a list. */
  list<Item>(call: KubeCall): Promise<Item[]>;
  /** Any credential that the server accepts may ask this, also one confined to a namespace. */
  version(): Promise<string>;
  serviceAccountToken(
    account: { namespace: string; name: string },
    spec: { audiences?: string[]; expirationSeconds: number },
  ): Promise<{ token: string; expirationTimestamp: string }>;
}

/** Where an API server is, and how to sign in to it. A client certificate is in `tls`. */
export interface KubernetesConnection extends ClusterEndpoint {
  token: () => Promise<string> | string | undefined;
}
