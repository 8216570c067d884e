import type { ManagedCluster, OperationStatus } from "./wire.ts";

/** An upgrade that AKS has accepted. */
export interface Begun {
  /** Where to follow it. */
  operationUrl?: string;
  retryAfterMs?: number;
}

/** The few routes of the AKS API that fleetsync needs, for one cluster. No write is ever sent twice. */
export interface AksApi {
  readonly name: string;
  read(): Promise<ManagedCluster>;
  /** Only if the cluster is still as it was read. */
  write(cluster: ManagedCluster): Promise<Begun>;
  /** The one image that the cluster's region would give the pool now. */
  offeredImage(pool: string): Promise<string>;
  upgradeImage(pool: string): Promise<Begun>;
  /** Resolves to nothing when the operation has been forgotten, or lies outside the identity's role. */
  operation(url: string): Promise<OperationStatus | undefined>;
  /** Only for a cluster with Entra integration: any other answers this call with an administrator's credential. */
  apiServerAddress(): Promise<{ server: string; ca?: string }>;
}
