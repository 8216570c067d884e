import type { ClusterEndpoint } from "../net/transport.ts";
import type { NomadCaller } from "./calls.ts";
import type { JobClient } from "./jobs.ts";
import type { Variables } from "./variables.ts";

export interface NomadConnection extends ClusterEndpoint {
  region?: string;
  token?: string;
  headers?: Record<string, string>;
}

export interface NomadApi extends NomadCaller {
  /** How messages name the cluster. */
  readonly name: string;
  /** Throws unless it is Nomad that answers, and the region has a leader. */
  checkAddress(): Promise<void>;
  job(namespace: string, id: string): JobClient;
  variables(namespace: string): Variables;
}
