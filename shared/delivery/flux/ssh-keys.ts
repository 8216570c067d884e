// Deploy keys for Git over SSH: generates one, and derives the public key that users add to their repository.

import { createPublicKey } from "node:crypto";
import type { Runtime } from "../../runtime/runtime.ts";
import { usesSsh } from "./spec/rules.ts";
import type { FluxProperties } from "./spec/schema.ts";

type Generated = Readonly<Record<string, string>>;

const OPENSSH_KEY = /-----BEGIN OPENSSH PRIVATE KEY-----([^-]+)-----END/;
const OPENSSH_MAGIC = "openssh-key-v1\0";

/** For a type's `generate` hook: a deploy key for an SSH source that was given none. It lasts while it is needed. */
export function generateFluxSecrets(
  properties: FluxProperties,
  generated: Generated,
  runtime: Runtime,
): Record<string, string> {
  const { gitRepository, configurationProtectedSettings } = properties;
  if (!usesSsh(properties) || gitRepository?.localAuthRef || configurationProtectedSettings?.sshPrivateKey) return {};
  // RSA, because Azure Repos takes no other kind.
  return { sshPrivateKey: generated.sshPrivateKey ?? runtime.randomRsaKey(3072) };
}

/** The line for `authorized_keys`. Gives nothing for a key that cannot be read, which Flux will then report. */
export function sshPublicKey(privateKey: string): string | undefined {
  try {
    const body = OPENSSH_KEY.exec(privateKey)?.[1];
    const blob = body ? openSshPublicBlob(Buffer.from(body, "base64")) : pemPublicBlob(privateKey);
    const type = readField(blob, 0).toString("latin1");
    return /^(ssh|ecdsa)-[\w-]+$/.test(type) ? `${type} ${blob.toString("base64")}` : undefined;
  } catch {
    return undefined;
  }
}

/** Node cannot read OpenSSH's format, whose header holds the public key after three other fields and a count. */
function openSshPublicBlob(file: Buffer): Buffer {
  let offset = OPENSSH_MAGIC.length;
  for (let skipped = 0; skipped < 3; skipped++) offset += 4 + readField(file, offset).length;
  return readField(file, offset + 4);
}

function pemPublicBlob(pem: string): Buffer {
  const { kty, crv = "", n, e, x, y } = createPublicKey(pem).export({ format: "jwk" });
  const bytes = (text = ""): Buffer => Buffer.from(text, "base64url");
  if (kty === "RSA") return writeFields("ssh-rsa", unsigned(bytes(e)), unsigned(bytes(n)));
  if (kty === "OKP") return writeFields(`ssh-${crv.toLowerCase()}`, bytes(x));
  const curve = crv.replace("P-", "nistp");
  return writeFields(`ecdsa-sha2-${curve}`, curve, Buffer.concat([Buffer.of(4), bytes(x), bytes(y)]));
}

/** SSH's integers are signed, so one whose top bit is set needs a zero byte in front. */
function unsigned(magnitude: Buffer): Buffer {
  return magnitude.readUInt8(0) < 0x80 ? magnitude : Buffer.concat([Buffer.of(0), magnitude]);
}

function readField(bytes: Buffer, offset: number): Buffer {
  return bytes.subarray(offset + 4, offset + 4 + bytes.readUInt32BE(offset));
}

function writeFields(...fields: (string | Buffer)[]): Buffer {
  return Buffer.concat(
    fields.flatMap((field) => {
      const length = Buffer.alloc(4);
      length.writeUInt32BE(field.length);
      return [length, Buffer.from(field)];
    }),
  );
}
