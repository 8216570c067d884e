import { decodeBase64, decodeHex } from "../../../common/decode.ts";
import { FleetsyncError } from "../../../common/errors.ts";
import { NOUNS, type VaultObject } from "../../../providers/key-vault/api.ts";
import type { ClassObject } from "./class-objects.ts";

/** The subject of a sentence about a value, which names it without showing it. */
export function describeObject({ type, name, version }: VaultObject): string {
  return `The vault ${NOUNS[type]} '${name}' (version ${version})`;
}

/** Key Vault marks the secret behind a PFX certificate with this content type. */
export function isPfxTyped({ type, contentType }: VaultObject): boolean {
  return type === "secret" && contentType?.split(";")[0]?.trim().toLowerCase() === "application/x-pkcs12";
}

/** The bytes that a value stands for under an `objectEncoding`. */
export function decodeValue(fetched: VaultObject, encoding: ClassObject["encoding"]): Buffer {
  const text = fetched.value.reveal();
  if (encoding === "utf-8") return Buffer.from(text, "utf8");
  const bytes = encoding === "hex" ? decodeHex(text) : decodeBase64(text);
  if (bytes) return bytes;
  const rule = encoding === "hex" ? "pairs of hex digits" : "the standard alphabet, with padding";
  throw new FleetsyncError("InvalidSecretEncoding", {
    problem: `${describeObject(fetched)} is not valid ${encoding} (${rule}).`,
    remedy: `Store it as ${encoding}, or change its objectEncoding.`,
  });
}
