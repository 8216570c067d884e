import { keys, liveRecord, scanAll, type ResourceRecord, type Store } from "../engine/index.ts";
import type { ResourceContext } from "../framework/define.ts";
import type { Identities, IdentitySettings } from "../providers/entra/identities.ts";
import type { VaultAddresses } from "../providers/key-vault/addresses.ts";
import type { Vaults } from "../providers/key-vault/vaults.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** As whom, and with what settings, the checks look outside. */
export interface Surroundings {
  runtime: Runtime;
  settings: {
    env: { FLEETSYNC_OWNERS: string[]; FLEETSYNC_VAULTS?: Record<string, string>; FLEETSYNC_SWEEP_SECONDS: number };
    identity: IdentitySettings;
    vaults: VaultAddresses;
  };
  ports: { vaults: Vaults; identities: Identities };
}

/** What a service has stored. The checks only read it. */
export interface Installation {
  store: Store;
  context: ResourceContext;
  records: ResourceRecord[];
}

export async function readInstallation(store: Store, context: ResourceContext): Promise<Installation> {
  const rows = await scanAll<ResourceRecord>(store, { prefix: keys.resources });
  return { store, context, records: rows.flatMap((row) => liveRecord(row) ?? []) };
}
