import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import forge from "node-forge";
import type { Fault, KeyMaterial } from "../../common/pem.ts";

const { asn1, pki, pkcs12 } = forge;

/** Opens a PFX that has no password. forge only unpacks it: node:crypto reads what is inside, whatever the algorithm. */
export function readPfx(bytes: Buffer, fault: Fault): KeyMaterial {
  try {
    const bags = open(bytes).safeContents.flatMap(({ safeBags }) => safeBags);
    return {
      certificates: bags.filter(({ type }) => type === pki.oids.certBag).map(toCertificate),
      keys: bags.filter(({ type }) => type !== pki.oids.certBag).map(toKey),
    };
  } catch (error) {
    const isLocked = error instanceof Error && /password|decrypt/i.test(error.message);
    throw fault(isLocked ? "is a PFX that is protected by a password, or damaged" : "is not a readable PFX");
  }
}

/** Tools disagree on whether "no password" is the empty string or nothing, and the two derive different keys. */
function open(bytes: Buffer): forge.pkcs12.Pkcs12Pfx {
  const parse = (): forge.asn1.Asn1 => asn1.fromDer(bytes.toString("binary"));
  try {
    return pkcs12.pkcs12FromAsn1(parse(), true, "");
  } catch {
    return pkcs12.pkcs12FromAsn1(parse(), true, undefined);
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
