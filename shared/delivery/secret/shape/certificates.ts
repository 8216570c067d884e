import type { KeyObject, X509Certificate } from "node:crypto";
import { decodeBase64 } from "../../../common/decode.ts";
import { FleetsyncError } from "../../../common/errors.ts";
import { Memo } from "../../../common/memo.ts";
import { certificatesToPem, type Fault, type KeyMaterial, keyToPem, readPem } from "../../../common/pem.ts";
import { Sensitive } from "../../../common/sensitive.ts";
import type { VaultObject } from "../../../providers/key-vault/api.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import type { ClassObject } from "./class-objects.ts";
import { decodeValue, describeObject, isPfxTyped } from "./values.ts";

/** Ordering a chain takes quadratic time. */
const MAX_CERTIFICATES = 100;
const DER_SEQUENCE = 0x30;

/** At least one half is there, and when both are, they match. */
export interface CertificateBundle {
  /** PEM: the leaf, its intermediates, the root. */
  chain?: string;
  /** PKCS#8 PEM. */
  key?: Sensitive<string>;
  /** When the leaf expires, in ISO 8601. */
  expiresOn?: string;
}

const bundles = new Memo<VaultObject, string, Promise<CertificateBundle>>();

/** Reads a value that is PEM or a PFX, once for each vault object. Only a PFX waits for the event loop. */
export function readCertificateBundle(
  runtime: Runtime,
  fetched: VaultObject,
  encoding: ClassObject["encoding"] = "utf-8",
): Promise<CertificateBundle> {
  return bundles.get(fetched, encoding, async () => {
    const fault: Fault = (problem) =>
      new FleetsyncError("InvalidCertificate", {
        problem: `${describeObject(fetched)} ${problem}.`,
        remedy: "Store the certificate and its own key as PEM or as a base64 PFX, with no password.",
      });
    return assemble(await unpack(runtime, fetched, encoding, fault), fault);
  });
}

/** The content decides, because a secret that was stored by hand has no content type, or a wrong one. */
async function unpack(
  runtime: Runtime,
  fetched: VaultObject,
  encoding: ClassObject["encoding"],
  fault: Fault,
): Promise<KeyMaterial> {
  const stored = decodeValue(fetched, encoding);
  const bytes = decodeBase64(stored.toString("utf8")) ?? stored;
  // A PFX starts with a SEQUENCE of long-form length. That is tested first, as its bytes may include any text.
  if (bytes[0] === DER_SEQUENCE && (bytes[1] ?? 0) >= 0x80) {
    // Loaded on first use, since node-forge would lengthen every cold start.
    const { readPfx } = await import("./pfx.ts");
    return readPfx(runtime, bytes, fault);
  }
  if (bytes.includes("-----BEGIN ")) return readPem(bytes.toString("utf8"), fault);
  throw fault(isPfxTyped(fetched) ? "is marked as a PFX, but is not one" : "is neither PEM nor a base64 PFX");
}

function assemble({ certificates, keys }: KeyMaterial, fault: Fault): CertificateBundle {
  if (certificates.length > MAX_CERTIFICATES) throw fault(`holds more than ${MAX_CERTIFICATES} certificates`);
  const key = onlyKey(keys, fault);
  const pem = key && new Sensitive(keyToPem(key));
  if (certificates.length === 0) {
    if (!pem) throw fault("holds neither a certificate nor a private key");
    return { key: pem };
  }
  const distinct = [...new Map(certificates.map((each) => [each.fingerprint256, each])).values()];
  const leaf = findLeaf(distinct, key);
  if (!leaf) throw fault("holds a private key that matches none of its certificates");
  const expiresAtMs = Date.parse(leaf.validTo);
  return {
    chain: certificatesToPem(orderChain(leaf, distinct)),
    ...(pem && { key: pem }),
    ...(Number.isFinite(expiresAtMs) && { expiresOn: new Date(expiresAtMs).toISOString() }),
  };
}

function onlyKey([key, ...others]: KeyObject[], fault: Fault): KeyObject | undefined {
  if (key && others.some((other) => !other.equals(key))) throw fault("holds more than one private key");
  return key;
}

function findLeaf(certificates: X509Certificate[], key: KeyObject | undefined): X509Certificate | undefined {
  const candidates = key ? certificates.filter((each) => each.checkPrivateKey(key)) : certificates;
  const ends = candidates.filter((each) => !certificates.some((other) => other !== each && other.checkIssued(each)));
  return ends.find((each) => !each.ca) ?? ends[0] ?? candidates[0];
}

/** Certificates off the leaf's path, such as a cross-signed root, are kept after it: some client may need them. */
function orderChain(leaf: X509Certificate, certificates: X509Certificate[]): X509Certificate[] {
  const chain = new Set<X509Certificate>([leaf]);
  // Iterating a Set also visits what is added on the way.
  for (const subject of chain) {
    const issuer = certificates.find((each) => !chain.has(each) && subject.checkIssued(each));
    if (issuer) chain.add(issuer);
  }
  return [...new Set([...chain, ...certificates])];
}
