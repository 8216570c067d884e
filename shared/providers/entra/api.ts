import type { AccessToken } from "@azure/core-auth";

/** An Entra identity as which vaults are read. Reads are shared only among callers with the same `principal`. */
export interface Identity {
  principal: string;
  /** Tells apart the several ways of signing in as one principal. */
  id: string;
  token(scope: string): Promise<AccessToken>;
}

/**
 * Workload identity federation: Entra exchanges a cluster's ServiceAccount token, the `assertion`, for an
 * application's.
 */
export interface Federation {
  tenantId: string;
  clientId: string;
  /** Names the issuer and the subject. Tokens are never shared between two different ones. */
  subjectKey: string;
  /** How messages name the subject. */
  subject: string;
  assertion(): Promise<string>;
}

/** The identities as which fleetsync can act. */
export interface IdentityProvider {
  readonly service: Identity;
  isService(clientId: string): boolean;
  /** An application that trusts a token which a cluster issues. */
  federated(federation: Federation): Identity;
}
