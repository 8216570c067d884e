import type { ManagedCluster, OperationStatus } from "./wire.ts";

/** An upgrade that AKS has accepted. */
export interface Begun {
  /** The `Azure-AsyncOperation` URL to poll. */
  operationUrl?: string;
  retryAfterMs?: number;
}

/** The few routes of the AKS API that fleetsync needs, for one cluster. No write is ever sent twice. */
export interface AksApi {
  readonly name: string;
  read(): Promise<ManagedCluster>;
  /** A PUT with `If-Match`, so it fails if the cluster has changed since it was read. */
  write(cluster: ManagedCluster): Promise<Begun>;
  /** The one image that the cluster's region would give the pool now. */
  offeredImage(pool: string): Promise<string>;
  upgradeImage(pool: string): Promise<Begun>;
  /** Resolves to nothing when the operation has been forgotten, or lies outside the identity's role. */
  operation(url: string): Promise<OperationStatus | undefined>;
  /**
   * Call it only for a cluster with Entra integration. The address comes from a kubeconfig, and for any other cluster
   * that kubeconfig holds an administrator's credential.
   */
  apiServerAddress(): Promise<{ server: string; ca?: string }>;
}
