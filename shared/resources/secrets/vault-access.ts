import { FleetsyncError } from "../../common/errors.ts";
import type { Identity } from "../../providers/identity.ts";
import type { VaultObjectType } from "../../providers/key-vault/types.ts";
import type { VaultRead } from "../../providers/key-vault/vaults.ts";
import { SharedReads } from "../../providers/shared-reads.ts";
import { allows } from "../clusters/allowed-vaults.ts";
import type { Host } from "../clusters/hosts.ts";
import type { ResourceContext } from "../define.ts";
import { perService } from "../ports.ts";
import { credentialTopic } from "../topics.ts";

/** Who reads which vault, for delivery to where. */
export interface VaultAccess {
  vault: string;
  identity: Identity;
  host: Host;
  namespace: string;
}

const credentialChecks = perService(() => new SharedReads<boolean>());

/** The one way to a read for delivery, so that no caller can forget a check. Both run at every sync. */
export async function permitRead(
  access: VaultAccess,
  { type, name }: { type: VaultObjectType; name: string },
  context: ResourceContext,
): Promise<VaultRead> {
  const { vault, identity, host, namespace } = access;
  if (identity === context.ports.identities.service && !allows(host.allowedVaults, { vault, namespace, name })) {
    throw new FleetsyncError("VaultNotAllowed", {
      problem: `The allowedVaults of the cluster '${host.name}' do not let '${vault}/${name}' be copied to the namespace '${namespace}'.`,
      remedy: "Ask an Owner to add it there.",
    });
  }
  if (await isProtected(vault, name, context)) {
    throw new FleetsyncError("VaultObjectProtected", {
      problem: `'${vault}/${name}' is fleetsync's sealing key or a cluster's credential, and can never be synced.`,
    });
  }
  return { vault, type, name, identity, freshAfter: context.freshAfter };
}

async function isProtected(vault: string, name: string, context: ResourceContext): Promise<boolean> {
  const { ports, freshAfter } = context;
  const secret = ports.vaults.addresses.identify({ vault, name });
  if (ports.sealingKey && secret === ports.vaults.addresses.identify(ports.sealingKey)) return true;
  const isCredential = async (): Promise<boolean> => (await context.watchers(credentialTopic(secret))).length > 0;
  return credentialChecks(ports).read(secret, freshAfter, isCredential);
}
