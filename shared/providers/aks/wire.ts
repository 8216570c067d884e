import { z } from "zod";

// Only what fleetsync reads is named. Every other field is kept, because a PUT must send back all that was read.

const text = z.string().nullish();

const AgentPool = z.looseObject({
  name: z.string(),
  eTag: text,
  provisioningState: text,
  orchestratorVersion: text,
  currentOrchestratorVersion: text,
  nodeImageVersion: text,
});
export type AgentPool = z.output<typeof AgentPool>;

/** An error in a reply. AKS sends it as the whole body, and ARM inside `error`. */
export const AzureError = z.object({ code: text, message: text });
export type AzureError = z.output<typeof AzureError>;

export const ManagedCluster = z.looseObject({
  location: z.string(),
  eTag: text,
  properties: z.looseObject({
    provisioningState: text,
    powerState: z.looseObject({ code: text }).nullish(),
    kubernetesVersion: z.string(),
    currentKubernetesVersion: text,
    agentPoolProfiles: z.array(AgentPool).nullish(),
    aadProfile: z.looseObject({}).nullish(),
    status: z.looseObject({ provisioningError: AzureError.loose().nullish() }).nullish(),
  }),
});
export type ManagedCluster = z.output<typeof ManagedCluster>;

export const PoolUpgradeProfile = z.object({ properties: z.object({ latestNodeImageVersion: z.string() }) });

export const OperationStatus = z.object({ status: z.string(), error: AzureError.nullish() });
export type OperationStatus = z.output<typeof OperationStatus>;

export const Credentials = z.object({ kubeconfigs: z.array(z.object({ value: z.string() })).min(1) });

export const KubeconfigAddress = z.object({
  clusters: z.array(z.object({ cluster: z.object({ server: z.string(), "certificate-authority-data": text }) })).min(1),
});

export function hasFailed(state: string | null | undefined): boolean {
  return state === "Failed" || state === "Canceled";
}

/**
 * For the state of a cluster, a pool or an operation. AKS has many states for work in progress, so this is any state
 * but the three final ones.
 */
export function isBusy(state: string | null | undefined): boolean {
  return !!state && state !== "Succeeded" && !hasFailed(state);
}
