import { hash, pbkdf2 } from "node:crypto";
import { promisify } from "node:util";
import forge from "node-forge";
import type { Runtime } from "../../../runtime/runtime.ts";
import { type Asn1, child, children, integerOf, octetsOf, oidNameOf } from "./asn1.ts";

const MAX_ITERATIONS_PER_DERIVATION = 1_000_000;
/** A millisecond or two of work. */
const HASHES_PER_TURN = 1000;

const DIGESTS: Record<string, { blockBytes: number; outputBytes: number }> = {
  md5: { blockBytes: 64, outputBytes: 16 },
  sha1: { blockBytes: 64, outputBytes: 20 },
  sha256: { blockBytes: 64, outputBytes: 32 },
  sha384: { blockBytes: 128, outputBytes: 48 },
  sha512: { blockBytes: 128, outputBytes: 64 },
};

/** The "ID" byte of RFC 7292, appendix B.3. */
const PURPOSES = { key: 1, iv: 2, mac: 3 } as const;

/** forge does the deciphering, since Node's OpenSSL has dropped RC2 and DES. It is quick: a vault secret is small. */
interface Cipher {
  name: forge.cipher.Algorithm | "RC2-CBC";
  keyBytes: number;
}

const PBES2_CIPHERS: Record<string, Cipher> = {
  "aes128-CBC": { name: "AES-CBC", keyBytes: 16 },
  "aes192-CBC": { name: "AES-CBC", keyBytes: 24 },
  "aes256-CBC": { name: "AES-CBC", keyBytes: 32 },
  "des-EDE3-CBC": { name: "3DES-CBC", keyBytes: 24 },
  desCBC: { name: "DES-CBC", keyBytes: 8 },
};

const PKCS12_CIPHERS: Record<string, Cipher> = {
  "pbeWithSHAAnd3-KeyTripleDES-CBC": { name: "3DES-CBC", keyBytes: 24 },
  "pbewithSHAAnd40BitRC2-CBC": { name: "RC2-CBC", keyBytes: 5 },
};
const PKCS12_IV_BYTES = 8;

export class TooManyIterations extends Error {}
export class WrongPassword extends Error {}

interface DerivationParameters {
  digest: string;
  salt: Buffer;
  iterations: number;
}

/** Derives the keys of one file without blocking the event loop, and counts the iterations that the file asks for. */
export class KeyDerivation {
  readonly #runtime: Runtime;
  readonly #password: Buffer;
  #iterationsLeft: number;

  /** `password` is a form of "no password", as a BMPString. */
  constructor(runtime: Runtime, password: Buffer, maxIterations: number) {
    this.#runtime = runtime;
    this.#password = password;
    this.#iterationsLeft = maxIterations;
  }

  /** It runs on Node's thread pool. Its password has no terminator, so both forms of "no password" are empty. */
  async pbkdf2({ digest, salt, iterations }: DerivationParameters, length: number): Promise<Buffer> {
    this.#charge(iterations);
    return promisify(pbkdf2)("", salt, iterations, length, digest);
  }

  /** RFC 7292, appendix B.2, which node:crypto does not offer. Without a `length` it gives one digest's worth. */
  async pkcs12(purpose: keyof typeof PURPOSES, parameters: DerivationParameters, length?: number): Promise<Buffer> {
    const { digest, salt, iterations } = parameters;
    const { blockBytes, outputBytes } = supported(DIGESTS, digest);
    this.#charge(iterations);
    const wantedBytes = length ?? outputBytes;
    const diversifier = Buffer.alloc(blockBytes, PURPOSES[purpose]);
    const input = Buffer.concat([fillBlocks(salt, blockBytes), fillBlocks(this.#password, blockBytes)]);
    const outputs: Buffer[] = [];
    while (outputs.length * outputBytes < wantedBytes) {
      const output = await this.#hashRepeatedly(digest, Buffer.concat([diversifier, input]), iterations);
      outputs.push(output);
      addToEachBlock(input, fillBlocks(output, blockBytes));
    }
    return Buffer.concat(outputs, wantedBytes);
  }

  async #hashRepeatedly(digest: string, input: Buffer, iterations: number): Promise<Buffer> {
    let output = input;
    for (let done = 0; done < iterations; done++) {
      if (done % HASHES_PER_TURN === 0) await new Promise<void>((resolve) => this.#runtime.nextTurn(resolve));
      output = hash(digest, output, "buffer");
    }
    return output;
  }

  #charge(iterations: number): void {
    if (iterations < 1) throw new Error("The iteration count is 0.");
    this.#iterationsLeft -= iterations;
    if (iterations > MAX_ITERATIONS_PER_DERIVATION || this.#iterationsLeft < 0) throw new TooManyIterations();
  }
}

/** Repeats the bytes up to a whole number of blocks. */
function fillBlocks(bytes: Buffer, blockBytes: number): Buffer {
  return Buffer.alloc(Math.ceil(bytes.length / blockBytes) * blockBytes, bytes);
}

/** Each block, as a big-endian number, becomes itself plus `addend` plus 1. The last carry is dropped. */
function addToEachBlock(blocks: Buffer, addend: Buffer): void {
  for (let start = 0; start < blocks.length; start += addend.length) {
    for (let at = addend.length - 1, carry = 1; at >= 0; at--, carry >>= 8) {
      carry += blocks.readUInt8(start + at) + addend.readUInt8(at);
      blocks.writeUInt8(carry & 0xff, start + at);
    }
  }
}

interface Keyed {
  cipher: Cipher;
  key: Buffer;
  iv: Buffer;
}

/** `algorithm` is the AlgorithmIdentifier that stands before the encrypted bytes. */
export async function decrypt(algorithm: Asn1 | undefined, bytes: Buffer, derivation: KeyDerivation): Promise<Buffer> {
  const scheme = oidNameOf(child(algorithm, 0));
  const parameters = child(algorithm, 1);
  const keyed =
    scheme === "pkcs5PBES2"
      ? await keyForPbes2(parameters, derivation)
      : await keyForPkcs12(supported(PKCS12_CIPHERS, scheme), parameters, derivation);
  const decipher = startDecipher(keyed);
  decipher.update(toForge(bytes));
  if (!decipher.finish()) throw new WrongPassword();
  return Buffer.from(decipher.output.getBytes(), "binary");
}

/** RFC 8018, appendices A.2 and A.4. */
async function keyForPbes2(parameters: Asn1, derivation: KeyDerivation): Promise<Keyed> {
  const [kdf, encryption] = children(parameters);
  if (oidNameOf(child(kdf, 0)) !== "pkcs5PBKDF2") throw new Error("Unsupported key derivation.");
  const [salt, iterations, ...optional] = children(child(kdf, 1));
  const prf = optional.find(({ type }) => type === forge.asn1.Type.SEQUENCE);
  const digest = prf ? oidNameOf(child(prf, 0)).replace("hmacWithSHA", "sha") : "sha1";
  const cipher = supported(PBES2_CIPHERS, oidNameOf(child(encryption, 0)));
  const from = { digest, salt: octetsOf(salt), iterations: integerOf(iterations) };
  return { cipher, key: await derivation.pbkdf2(from, cipher.keyBytes), iv: octetsOf(child(encryption, 1)) };
}

/** RFC 7292, appendix C. */
async function keyForPkcs12(cipher: Cipher, parameters: Asn1, derivation: KeyDerivation): Promise<Keyed> {
  const [salt, iterations] = children(parameters);
  const from = { digest: "sha1", salt: octetsOf(salt), iterations: integerOf(iterations) };
  const key = await derivation.pkcs12("key", from, cipher.keyBytes);
  return { cipher, key, iv: await derivation.pkcs12("iv", from, PKCS12_IV_BYTES) };
}

function startDecipher({ cipher, key, iv }: Keyed): Pick<forge.cipher.BlockCipher, "update" | "finish" | "output"> {
  if (cipher.name === "RC2-CBC") {
    const rc2 = forge.rc2.createDecryptionCipher(toForge(key), key.length * 8);
    rc2.start(toForge(iv));
    return rc2;
  }
  const decipher = forge.cipher.createDecipher(cipher.name, toForge(key));
  decipher.start({ iv: toForge(iv) });
  return decipher;
}

function toForge(bytes: Buffer): forge.util.ByteStringBuffer {
  return forge.util.createBuffer(bytes.toString("binary"));
}

function supported<Entry>(table: Record<string, Entry>, name: string): Entry {
  const entry = table[name];
  if (!entry) throw new Error(`Unsupported algorithm ${name}.`);
  return entry;
}
