import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { decodeBase64 } from "./decode.ts";

/** Enough for a bundle of every public root. */
const MAX_BLOCKS = 500;

const KEY_FORMATS = new Map<string, "pkcs8" | "pkcs1" | "sec1">([
  ["PRIVATE KEY", "pkcs8"],
  ["RSA PRIVATE KEY", "pkcs1"],
  ["EC PRIVATE KEY", "sec1"],
]);

export interface KeyMaterial {
  certificates: X509Certificate[];
  keys: KeyObject[];
}

/** Makes the caller's error from a phrase such as "holds a damaged certificate", which never quotes the text. */
export type Fault = (problem: string) => Error;

/** The certificates and private keys in PEM text, in order. Other blocks, and text between blocks, are passed over. */
export function readPem(text: string, fault: Fault): KeyMaterial {
  const material: KeyMaterial = { certificates: [], keys: [] };
  for (const { label, body } of splitBlocks(text, fault)) {
    if (label === "CERTIFICATE") material.certificates.push(readCertificate(body, fault));
    else if (label.endsWith("PRIVATE KEY")) material.keys.push(readKey(label, body, fault));
  }
  return material;
}

export function certificatesToPem(certificates: readonly X509Certificate[]): string {
  return certificates.map((certificate) => certificate.toString()).join("");
}

/** As PKCS#8. */
export function keyToPem(key: KeyObject): string {
  return key.export({ type: "pkcs8", format: "pem" }).toString();
}

function splitBlocks(text: string, fault: Fault): { label: string; body: string }[] {
  const [, ...pieces] = text.split("-----BEGIN ");
  if (pieces.length > MAX_BLOCKS) throw fault(`holds more than ${MAX_BLOCKS} PEM blocks`);
  return pieces.map((piece) => {
    const label = /^([A-Z0-9 ]{1,64})-----/.exec(piece)?.[1];
    const end = piece.indexOf(`-----END ${label}-----`);
    if (label === undefined || end < 0) throw fault("holds a PEM block that is cut short");
    return { label, body: piece.slice(`${label}-----`.length, end) };
  });
}

/** Pasting PEM into a one-line form field turns its line breaks into spaces. */
function decodeBody(body: string): Buffer {
  return decodeBase64(body.replace(/\s+/g, "")) ?? Buffer.alloc(0);
}

function readCertificate(body: string, fault: Fault): X509Certificate {
  try {
    return new X509Certificate(decodeBody(body));
  } catch {
    throw fault("holds a damaged certificate");
  }
}

function readKey(label: string, body: string, fault: Fault): KeyObject {
  if (label.startsWith("ENCRYPTED") || body.includes("Proc-Type:")) {
    throw fault("holds a private key that is protected by a password");
  }
  const type = KEY_FORMATS.get(label);
  if (!type) throw fault("holds a private key that is not in PKCS#8, PKCS#1 or SEC 1 form");
  try {
    return createPrivateKey({ key: decodeBody(body), format: "der", type });
  } catch {
    throw fault("holds a damaged private key");
  }
}
