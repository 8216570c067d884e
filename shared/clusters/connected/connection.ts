// Reaches a connected cluster through its kubeconfig, which is either sealed in the resource or kept in a vault secret.

import { FleetsyncError } from "../../common/errors.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { SecretAddress } from "../../providers/key-vault/addresses.ts";
import type { KubernetesApi } from "../../providers/kubernetes/api.ts";
import { connectionOf, parseKubeconfig, type KubeconfigContext } from "../../providers/kubernetes/kubeconfig.ts";
import type { ConnectedCluster } from "./schema.ts";

export interface ClusterCredential {
  kubeconfigContext: KubeconfigContext;
  /** The version of the vault secret, when the kubeconfig came from one. */
  version?: string;
}

export function credentialAddress({ spec }: ConnectedCluster, { ports }: ResourceContext): SecretAddress | undefined {
  const uri = spec.properties.kubeconfigSecretUri;
  return uri === undefined ? undefined : ports.vaults.addresses.parseSecretUri(uri, "properties.kubeconfigSecretUri");
}

/** Resolves to nothing for a cluster that has been given no credential yet. */
export async function readCredential(
  cluster: ConnectedCluster,
  context: ResourceContext,
): Promise<ClusterCredential | undefined> {
  const address = credentialAddress(cluster, context);
  if (!address) {
    const { kubeconfig } = (await context.unseal(cluster)).spec.properties;
    return kubeconfig === undefined
      ? undefined
      : { kubeconfigContext: parseKubeconfig(kubeconfig, "properties.kubeconfig") };
  }
  const { vaults, identities } = context.ports;
  const read = { ...address, type: "secret", identity: identities.service, freshAfter: context.freshAfter } as const;
  const { value, version } = await vaults.get(read, address.version);
  return {
    kubeconfigContext: parseKubeconfig(value.reveal(), `The kubeconfig in the vault secret '${address.name}'`),
    version,
  };
}

/** The client for the cluster's present credential, or for `credential` when the caller has just read it. */
export function connect(
  cluster: ConnectedCluster,
  context: ResourceContext,
  credential?: ClusterCredential,
): Promise<KubernetesApi> {
  const version = credential ? credential.version : cluster.state?.credentialVersion;
  return context.ports.clusters.kubernetes(`${cluster.uid} ${cluster.generation} ${version}`, async () => {
    const { kubeconfigContext } = credential ?? (await readCredential(cluster, context)) ?? {};
    if (!kubeconfigContext) {
      throw new FleetsyncError("ClusterCredentialMissing", {
        problem: `The cluster '${cluster.name}' has no credential.`,
        remedy: "Set its properties.kubeconfig or properties.kubeconfigSecretUri.",
      });
    }
    const proxyUrl = cluster.spec.properties.proxyUrl ?? kubeconfigContext.proxyUrl;
    return connectionOf(cluster.name, { ...kubeconfigContext, proxyUrl });
  });
}
