import { createCipheriv, createDecipheriv, createHmac, hkdfSync } from "node:crypto";
import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { SealingKey, Keyring, Store } from "../contract/backend-ports.ts";
import { keys } from "./keys.ts";
import { guardedWrite, retryOnConflict } from "./rows.ts";

const IV_BYTES = 12;
const TAG_BYTES = 16;

/**
 * AES-256-GCM, as `v1.{key id}.{iv, tag and ciphertext}`. The text is bound to its `owner`,
 * so a sealed value that is copied into another row does not open there.
 */
export class Sealer {
  readonly #runtime: Runtime;
  readonly #keyring: Keyring;

  constructor(runtime: Runtime, keyring: Keyring) {
    this.#runtime = runtime;
    this.#keyring = keyring;
  }

  async seal(text: string, owner: string): Promise<string> {
    const material = await this.#keyring.current();
    const iv = this.#runtime.randomBytes(IV_BYTES);
    const cipher = createCipheriv("aes-256-gcm", derive(material), iv).setAAD(Buffer.from(owner));
    const body = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
    return `v1.${material.id}.${Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64url")}`;
  }

  async open(sealed: string, owner: string): Promise<string> {
    const [, keyId = "", encoded = ""] = sealed.split(".");
    const key = derive(await this.#keyring.byId(keyId));
    const bytes = Buffer.from(encoded, "base64url");
    try {
      const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, IV_BYTES), { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(owner)).setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch (cause) {
      throw new FleetsyncError("SealingKeyUnavailable", {
        problem: `A stored credential does not open under version '${keyId}' of the sealing key.`,
        remedy: "Restore that key, or send the resource again with its write-only fields.",
        status: 409,
        cause,
      });
    }
  }

  /** The same text under the current key, or nothing if it is under that key already. */
  async reseal(sealed: string, owner: string): Promise<string | undefined> {
    if (sealed.split(".")[1] === (await this.#keyring.current()).id) return undefined;
    return this.seal(await this.open(sealed, owner), owner);
  }
}

function derive({ secret }: SealingKey): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, "", "fleetsync sealing v1", 32));
}

/** Keyed hashes under a random key that is itself stored sealed, so that rotating the sealing key changes none. */
export class Digester {
  readonly #runtime: Runtime;
  readonly #store: Store;
  readonly #sealer: Sealer;
  #key: Promise<string> | undefined;

  constructor(runtime: Runtime, store: Store, sealer: Sealer) {
    this.#runtime = runtime;
    this.#store = store;
    this.#sealer = sealer;
  }

  async digest(data: string | Buffer): Promise<string> {
    this.#key ??= this.#load().catch((error: unknown) => {
      this.#key = undefined;
      throw error;
    });
    return createHmac("sha256", await this.#key)
      .update(data)
      .digest("base64url")
      .slice(0, 27);
  }

  async reseal(): Promise<void> {
    const row = await this.#store.get<string>(keys.digestKey);
    const sealed = row && (await this.#sealer.reseal(row.value, row.key));
    if (sealed) await this.#store.commit([guardedWrite(keys.digestKey, sealed, row)]);
  }

  #load(): Promise<string> {
    return retryOnConflict(this.#runtime, async () => {
      const row = await this.#store.get<string>(keys.digestKey);
      if (row) return this.#sealer.open(row.value, row.key).catch(withDigestRemedy);
      const key = this.#runtime.randomBytes(32).toString("base64url");
      await this.#store.commit([guardedWrite(keys.digestKey, await this.#sealer.seal(key, keys.digestKey), undefined)]);
      return key;
    });
  }
}

/**
 * A digest key that cannot be decrypted is not replaced automatically. Its sealing key may be restored, and a new one
 * would change every digest, which restarts workloads.
 */
function withDigestRemedy(thrown: unknown): never {
  const { code, message, transient, status } = asFleetsyncError(thrown);
  if (transient) throw thrown;
  const remedy = `If that key is lost for good, also delete the row '${keys.digestKey}' from the store.`;
  throw new FleetsyncError(code, { problem: message, remedy, status, cause: thrown });
}
