import { FleetsyncError } from "../../common/errors.ts";
import type { ResourceContext } from "../../framework/define.ts";
import type { AksApi } from "../../providers/aks/api.ts";
import type { ManagedCluster } from "../../providers/aks/wire.ts";
import type { KubernetesApi } from "../../providers/kubernetes/api.ts";
import type { AccessState } from "./access-schema.ts";

/** AKS's server application, which is the same in every cloud. */
const AKS_SERVER_APPLICATION = "6dae42f8-4368-4678-94ff-3960e28e3630";

type Address = NonNullable<AccessState["address"]>;

export async function findAddress(aks: AksApi, cluster: ManagedCluster): Promise<Address> {
  if (cluster.properties.aadProfile) return aks.apiServerAddress();
  throw new FleetsyncError("EntraIntegrationRequired", {
    problem: `The AKS cluster '${aks.name}' has no Entra integration, so fleetsync's identity is of no use there.`,
    remedy: "Turn it on with `az aks update --enable-aad`. Upgrades work without it.",
  });
}

/**
 * Signs in with the service's own Entra token. Every AKS cluster of the tenant accepts that token, so it must only be
 * sent to an address that ARM gave, never to one that a user wrote.
 */
export function connectAt(address: Address, name: string, context: ResourceContext): Promise<KubernetesApi> {
  const { service } = context.ports.identities;
  const token = async (): Promise<string> => (await service.token(`${AKS_SERVER_APPLICATION}/.default`)).token;
  return context.ports.clusters.kubernetes(JSON.stringify([name, address.server, address.ca]), async () => ({
    name,
    url: address.server,
    tls: { ca: address.ca },
    token,
  }));
}
