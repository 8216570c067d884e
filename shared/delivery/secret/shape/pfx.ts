import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import forge from "node-forge";
import type { Fault, KeyMaterial } from "../../../common/pem.ts";

const { asn1, pki, pkcs12 } = forge;

/** Of key derivation, for the whole file. forge allows 1,000,000 a derivation, and a file with one key has up to five. */
const MAX_ITERATIONS = 5_000_000;

/** forge's functions that derive a key, each with the place of the iteration count among its arguments. */
const DERIVATIONS = [
  [forge.pkcs5, "pbkdf2", 2],
  [pkcs12, "generateKey", 3],
  [(pki as { pbe?: object }).pbe, "generatePkcs12Key", 3],
] as [owner: Record<string, (...args: unknown[]) => unknown>, name: string, countAt: number][];

class TooManyIterations extends Error {}

/** Opens a PFX that has no password. forge only unpacks it: node:crypto reads what is inside, whatever the algorithm. */
export function readPfx(bytes: Buffer, fault: Fault, maxIterations = MAX_ITERATIONS): KeyMaterial {
  try {
    const bags = open(bytes, maxIterations).safeContents.flatMap(({ safeBags }) => safeBags);
    return {
      certificates: bags.filter(({ type }) => type === pki.oids.certBag).map(toCertificate),
      keys: bags.filter(({ type }) => type !== pki.oids.certBag).map(toKey),
    };
  } catch (error) {
    if (error instanceof TooManyIterations) throw fault("is a PFX that needs too many iterations of key derivation");
    const isLocked = error instanceof Error && /password|decrypt/i.test(error.message);
    throw fault(isLocked ? "is a PFX that is protected by a password, or damaged" : "is not a readable PFX");
  }
}

/** Tools disagree on whether "no password" is the empty string or nothing, and the two derive different keys. */
function open(bytes: Buffer, maxIterations: number): forge.pkcs12.Pkcs12Pfx {
  const openWith = (password: string | undefined): forge.pkcs12.Pkcs12Pfx =>
    withinLimit(maxIterations, () => pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString("binary")), true, password));
  try {
    return openWith("");
  } catch (error) {
    if (error instanceof TooManyIterations) throw error;
    return openWith(undefined);
  }
}

/**
 * Deriving a key blocks the event loop for as long as the file asks. forge's own limit is for each key, of which a file
 * may have hundreds, some inside its encrypted parts. So they are counted as forge comes to them.
 */
function withinLimit<Result>(maxIterations: number, read: () => Result): Result {
  let left = maxIterations;
  const restorers = DERIVATIONS.map(([owner, name, countAt]) => {
    const derive = owner[name] as (...args: unknown[]) => unknown;
    owner[name] = (...args) => {
      if ((left -= Math.max(Number(args[countAt]), 1)) < 0) throw new TooManyIterations();
      // Given a hash by its name, forge leaves PBKDF2 to node:crypto, which is many times faster.
      const hash = name === "pbkdf2" ? (args[4] as { algorithm?: string } | undefined)?.algorithm : undefined;
      return hash ? derive(...args.slice(0, 4), hash) : derive(...args);
    };
    return () => (owner[name] = derive);
  });
  try {
    return read();
  } catch (error) {
    throw /iteration count is (greater|too large)/.test(String(error)) ? new TooManyIterations() : error;
  } finally {
    for (const restore of restorers) restore();
  }
}

function toDer(value: forge.asn1.Asn1): Buffer {
  return Buffer.from(asn1.toDer(value).getBytes(), "binary");
}

/** forge fills in `key` and `cert` for RSA, and leaves `asn1` for everything else. */
function toKey(bag: forge.pkcs12.Bag): KeyObject {
  const info = bag.key ? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(bag.key)) : bag.asn1;
  return createPrivateKey({ key: toDer(info), format: "der", type: "pkcs8" });
}

function toCertificate(bag: forge.pkcs12.Bag): X509Certificate {
  return new X509Certificate(toDer(bag.cert ? originalEncoding(bag.cert) : bag.asn1));
}

/** forge keeps the signed part as it was, but respells the algorithm after it, which must equal the one inside. */
function originalEncoding(certificate: forge.pki.Certificate): forge.asn1.Asn1 {
  const encoded = pki.certificateToAsn1(certificate);
  const signedFields = certificate.tbsCertificate.value as forge.asn1.Asn1[];
  const algorithm = signedFields.find(
    ({ tagClass, type }) => tagClass === asn1.Class.UNIVERSAL && type === asn1.Type.SEQUENCE,
  );
  if (algorithm) (encoded.value as forge.asn1.Asn1[])[1] = algorithm;
  return encoded;
}
