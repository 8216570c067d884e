import { invalidField } from "../../common/errors.ts";

export const VAULT_NAME = /^[A-Za-z][A-Za-z0-9-]{1,22}[A-Za-z0-9]$/;

export interface SecretAddress {
  vault: string;
  name: string;
  version?: string;
}

/** Where vaults are. A token is only ever sent to an address made here, from a checked name. */
export class VaultAddresses {
  readonly suffix: string;
  readonly #mapped: Map<string, string>;

  constructor(mapped: Record<string, string>, suffix: string) {
    this.suffix = suffix.toLowerCase();
    this.#mapped = new Map(
      Object.entries(mapped).map(([name, url]) => [name.toLowerCase(), new URL(url).href.replace(/\/+$/, "")]),
    );
  }

  url(vault: string): string {
    if (!VAULT_NAME.test(vault)) throw invalidField("The vault's name", `must match ${VAULT_NAME}`);
    return this.#mapped.get(vault.toLowerCase()) ?? `https://${vault.toLowerCase()}.${this.suffix}`;
  }

  /** The same for every way of naming one secret, also where two names are mapped to one vault. */
  identify({ vault, name }: SecretAddress): string {
    return `${this.url(vault)}/secrets/${name}`.toLowerCase();
  }

  parseSecretUri(uri: string, field: string): SecretAddress {
    const href = URL.canParse(uri) ? new URL(uri).href : "";
    const [, base, name, version] =
      /^(.+)\/secrets\/([A-Za-z0-9-]{1,127})(?:\/([A-Za-z0-9]{1,64}))?\/?$/.exec(href) ?? [];
    const label = /^https:\/\/([^./]+)\./.exec(base ?? "")?.[1] ?? "";
    const byName = VAULT_NAME.test(label) && base === `https://${label}.${this.suffix}` ? label : undefined;
    const vault = byName ?? [...this.#mapped].find(([, url]) => url === base)?.[0];
    if (vault && name) return { vault, name, version };
    throw invalidField(
      field,
      `must be the URI of a Key Vault secret, such as https://my-vault.${this.suffix}/secrets/name`,
    );
  }
}
