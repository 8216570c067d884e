import { createHmac, createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import type { Fault, KeyMaterial } from "../../../common/pem.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import { type Asn1, child, children, integerOf, octetsOf, oidNameOf, parseBer, toDer } from "./asn1.ts";
import { decrypt, KeyDerivation, TooManyIterations, WrongPassword } from "./pfx-ciphers.ts";

/** Of key derivation, for the whole file. One with a single key has up to five derivations, but it may have hundreds. */
const MAX_ITERATIONS = 5_000_000;

/** Tools disagree on whether "no password" is the empty string, with its two-byte terminator, or nothing at all. */
const EMPTY_PASSWORD = Buffer.alloc(2);
const ABSENT_PASSWORD = Buffer.alloc(0);

/**
 * Opens a PFX (RFC 7292) that has no password. The structure is walked here because node-forge's reader derives keys
 * synchronously, for as long as the file asks, and readers built on WebCrypto lack the RC2 and 3DES of older files.
 */
export async function readPfx(
  runtime: Runtime,
  bytes: Buffer,
  fault: Fault,
  maxIterations = MAX_ITERATIONS,
): Promise<KeyMaterial> {
  const openWith = (password: Buffer): Promise<KeyMaterial> =>
    open(bytes, new KeyDerivation(runtime, password, maxIterations));
  try {
    return await openWith(EMPTY_PASSWORD).catch((error: unknown) => {
      if (error instanceof TooManyIterations) throw error;
      return openWith(ABSENT_PASSWORD);
    });
  } catch (error) {
    if (error instanceof TooManyIterations) throw fault("is a PFX that needs too many iterations of key derivation");
    if (error instanceof WrongPassword) throw fault("is a PFX that is protected by a password, or damaged");
    throw fault("is not a readable PFX");
  }
}

async function open(bytes: Buffer, derivation: KeyDerivation): Promise<KeyMaterial> {
  const [version, authSafe, macData] = children(parseBer(bytes));
  if (integerOf(version) !== 3 || oidNameOf(child(authSafe, 0)) !== "data") throw new Error("Unsupported PFX.");
  const safes = octetsOf(contentOf(authSafe));
  if (macData) await checkMac(macData, safes, derivation);

  const material: KeyMaterial = { certificates: [], keys: [] };
  for (const safe of children(parseBer(safes))) {
    for (const bag of children(parseBer(await unlockSafe(safe, derivation)))) {
      if (oidNameOf(child(bag, 0)) === "certBag") material.certificates.push(readCertificate(contentOf(bag)));
      else material.keys.push(await readKey(bag, derivation));
    }
  }
  return material;
}

/** A ContentInfo, a SafeBag and a CertBag all hold an OID, and then their content under an explicit tag. */
function contentOf(wrapper: Asn1 | undefined): Asn1 {
  return child(child(wrapper, 1), 0);
}

async function checkMac(macData: Asn1, safes: Buffer, derivation: KeyDerivation): Promise<void> {
  const [digestInfo, salt, iterations] = children(macData);
  const digest = oidNameOf(child(child(digestInfo, 0), 0));
  const key = await derivation.pkcs12("mac", {
    digest,
    salt: octetsOf(salt),
    iterations: iterations ? integerOf(iterations) : 1,
  });
  const mac = createHmac(digest, key).update(safes).digest();
  if (!mac.equals(octetsOf(child(digestInfo, 1)))) throw new WrongPassword();
}

async function unlockSafe(safe: Asn1, derivation: KeyDerivation): Promise<Buffer> {
  const type = oidNameOf(child(safe, 0));
  if (type === "data") return octetsOf(contentOf(safe));
  if (type !== "encryptedData") throw new Error("Unsupported kind of safe.");
  const [, algorithm, encrypted] = children(child(contentOf(safe), 1));
  return decrypt(algorithm, octetsOf(encrypted), derivation);
}

function readCertificate(certBag: Asn1): X509Certificate {
  return new X509Certificate(octetsOf(contentOf(certBag)));
}

async function readKey(bag: Asn1, derivation: KeyDerivation): Promise<KeyObject> {
  const type = oidNameOf(child(bag, 0));
  if (type !== "keyBag" && type !== "pkcs8ShroudedKeyBag") throw new Error("Unsupported kind of bag.");
  const content = contentOf(bag);
  const [algorithm, encrypted] = children(content);
  const key = type === "keyBag" ? toDer(content) : await decrypt(algorithm, octetsOf(encrypted), derivation);
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}
