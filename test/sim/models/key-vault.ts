import { Sensitive } from "../../../shared/common/sensitive.ts";
import type { VaultObject } from "../../../shared/providers/key-vault/api.ts";
import type { VersionProperties } from "../../../shared/providers/key-vault/object-client.ts";
import type { ModelWorld } from "./wire.ts";

export interface SecretVersion {
  name: string;
  version: string;
  value: string;
  enabled: boolean;
  createdOn: Date;
  expiresOn?: Date;
}

/** As the SDK's errors, of which fleetsync reads these fields. */
export function vaultRefusal(statusCode: number, code = "") {
  return { statusCode, details: { error: { innerError: { code } } } };
}

/** One vault's secrets, at the level of the SDK's calls. Certificates, keys and tags are not modelled. */
export class KeyVaultModel {
  readonly #secrets = new Map<string, SecretVersion[]>();

  constructor(private readonly world: ModelWorld) {}

  set(name: string, value: string): SecretVersion {
    const version = this.world.uuid().replaceAll("-", "");
    const created = { name, version, value, enabled: true, createdOn: new Date(this.world.nowMs()) };
    this.#secrets.set(name, [...(this.#secrets.get(name) ?? []), created]);
    return created;
  }

  get(name: string, version: string | undefined): VaultObject {
    const found = this.#secrets.get(name)?.findLast((each) => each.version === (version ?? each.version));
    if (!found) throw vaultRefusal(404);
    if (!found.enabled) throw vaultRefusal(403, "SecretDisabled");
    const expiresOn = found.expiresOn?.toISOString();
    return { type: "secret", name, version: found.version, value: new Sensitive(found.value), expiresOn };
  }

  versions(name: string): VersionProperties[] {
    return (this.#secrets.get(name) ?? []).map(({ value, ...properties }) => properties);
  }

  all(): VersionProperties[] {
    return [...this.#secrets].map(([name, versions]) => ({ name, enabled: versions.at(-1)!.enabled }));
  }
}
