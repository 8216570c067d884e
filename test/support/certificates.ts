import { readFileSync } from "node:fs";
import forge from "node-forge";

const read = (file: string) => readFileSync(new URL(`../fixtures/certificates/${file}`, import.meta.url));
export const pemFixture = (file: string) => read(file).toString();
/** In base64, as a vault holds it. */
export const pfxFixture = (name: string) => read(`${name}.pfx`).toString("base64");

export const PFX_CONTENT_TYPE = "application/x-pkcs12";
export const PEM_CONTENT_TYPE = "application/x-pem-file";

export const root = pemFixture("root.crt");
export const intermediate = pemFixture("intermediate.crt");

function pair(certificate: string, key = certificate) {
  const leaf = pemFixture(`${certificate}.crt`);
  return { leaf, chain: leaf + intermediate + root, key: pemFixture(`${key}.key`) };
}

/** `chain` and `key` are exactly what `tls.crt` and `tls.key` must hold. */
export const rsa = pair("rsa");
export const ec = pair("ec");

/** OpenSSL always puts the leaf first, so forge packs this one. A `null` password is "none" rather than "empty". */
function rootFirstPfx(password: string | null) {
  const certificates = [root, intermediate, rsa.leaf].map((pem) => forge.pki.certificateFromPem(pem));
  const options = { algorithm: "3des", count: 1, generateLocalKeyId: false } as const;
  const pfx = forge.pkcs12.toPkcs12Asn1(forge.pki.privateKeyFromPem(rsa.key), certificates, password, options);
  return forge.util.encode64(forge.asn1.toDer(pfx).getBytes());
}

const pfx = (value: string, expected: typeof rsa) => ({ value, contentType: PFX_CONTENT_TYPE, ...expected });
const pem = (value: string, expected: typeof rsa) => ({ value, contentType: PEM_CONTENT_TYPE, ...expected });

/** Vault secrets (`value`, `contentType`), each with the `chain` and `key` that must come out of it. */
export const vaultCertificates = {
  pfxRootFirst: pfx(rootFirstPfx(""), rsa),
  pfxNullPassword: pfx(rootFirstPfx(null), rsa),
  pfxRc2: pfx(pfxFixture("rsa-rc2"), rsa),
  pfx3des: pfx(pfxFixture("rsa-3des"), rsa),
  pfxAes: pfx(pfxFixture("rsa-aes"), rsa),
  pfxUnencrypted: pfx(pfxFixture("rsa-unencrypted"), rsa),
  pfxPss: pfx(pfxFixture("pss-aes"), pair("pss", "rsa")),
  pfxEc: pfx(pfxFixture("ec-aes"), ec),
  pfxEcRc2: pfx(pfxFixture("ec-rc2"), ec),
  pfxEd25519: pfx(pfxFixture("ed25519-aes"), pair("ed25519")),
  pem: pem(rsa.key + rsa.chain, rsa),
  pemRootFirst: pem(root + intermediate + rsa.leaf + pemFixture("rsa-pkcs1.key"), rsa),
  pemEc: pem(pemFixture("ec-sec1.key") + ec.chain, ec),
};
