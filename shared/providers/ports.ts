import type { Identities } from "./entra/identities.ts";
import type { SecretAddress } from "./key-vault/addresses.ts";
import type { Vaults } from "./key-vault/vaults.ts";

/** The outside world, as reconcilers are given it. */
export interface Ports {
  vaults: Vaults;
  identities: Identities;
  /** Where AKS clusters are reached. */
  armUrl: string;
  /** The secret that the sealing key comes from, which is never synced. */
  sealingKey?: SecretAddress;
}

/** Makes something, such as a pool of connections, once for each running service, on first use. */
export function perService<Value>(make: () => Value): (ports: Ports) => Value {
  const made = new WeakMap<Ports, Value>();
  return (ports) => {
    const value = made.get(ports) ?? make();
    made.set(ports, value);
    return value;
  };
}
