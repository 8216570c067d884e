export interface NomadCall {
  /** Completes "refused to ...", such as `read the job 'api'`. */
  what: string;
  method?: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  /** Undefined members are left out. */
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  /** Lets an error quote Nomad. Only for calls that carry nothing secret. */
  quote?: boolean;
}

/** A path in which each interpolated value is one segment, whatever it holds. */
export function nomadPath(literals: TemplateStringsArray, ...values: string[]): string {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

/** Calls to one Nomad region, under one token. */
export interface NomadCaller {
  /** Throws a `NomadError` for any status but 2xx. An empty reply gives null. A reply that is not Nomad's is transient. */
  call<Body>(call: NomadCall): Promise<Body>;
  /** As `call`, with the Raft index of a write, where the reply names one. */
  callWithIndex<Body>(call: NomadCall): Promise<{ body: Body; index: number | undefined }>;
  /** Resolves to nothing when there is no such object. */
  find<Body>(call: NomadCall): Promise<Body | undefined>;
  /** The whole list. Nomad silently leaves out what the token may not see. */
  list<Item>(call: NomadCall): Promise<Item[]>;
  /**
   * Throws `NamespaceNotFound` if there is no such namespace. Nomad accepts some writes into one that does not exist.
   */
  requireNamespace(namespace: string): Promise<void>;
}
