import { createPrivateKey, X509Certificate } from "node:crypto";
import fc from "fast-check";
import forge from "node-forge";
import { expect, test } from "vitest";
import { Sensitive } from "../../shared/common/sensitive.ts";
import { readCertificateBundle } from "../../shared/delivery/secret/shape/certificates.ts";
import { readPfx } from "../../shared/delivery/secret/shape/pfx.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { ec, pemFixture, pfxFixture, rsa, vaultCertificates } from "../support/certificates.ts";
import { rejection } from "../support/refusal.ts";
import { expectRefusal, forAll, withoutHanging } from "./check.ts";
import { editedBytes, editedText, oddText } from "./inputs.ts";

const runtime = systemRuntime();
const read = (value: string) =>
  readCertificateBundle(runtime, { type: "secret", name: "tls", version: "1", value: new Sensitive(value) });

async function expectRefusedOrPaired(value: string) {
  const { chain, key } = (await withoutHanging(() => read(value)).catch(expectRefusal)) ?? {};
  if (chain && key) expect(new X509Certificate(chain).checkPrivateKey(createPrivateKey(key.reveal()))).toBe(true);
}

test("damaged PEM is refused, or gives a key that is its leaf's", async () => {
  const pems = fc.constantFrom(rsa.key + rsa.chain, pemFixture("ec-sec1.key") + ec.chain);
  const insertion = fc.oneof(oddText, fc.constantFrom("-----BEGIN ", "-----END ", "CERTIFICATE-----", "=", "AAAA"));
  await forAll(editedText(pems, insertion), 100, expectRefusedOrPaired);
});

test("so is PEM with damaged bytes inside a block", async () => {
  const blocks = (pem: string) => pem.match(/-----BEGIN [^]+?-----END .+\n/g)!;
  const bundles = [rsa.key + rsa.chain, pemFixture("ec-sec1.key") + ec.chain, ec.key + ec.leaf];
  const damaged = fc.constantFrom(...bundles, pemFixture("ed25519.key") + pemFixture("ed25519.crt")).chain((pem) =>
    fc.constantFrom(...blocks(pem)).chain((block) => {
      const body = block.split("-----")[2];
      const bytes = editedBytes(fc.constant(Buffer.from(body, "base64")));
      return bytes.map((edited) => pem.replace(body, `\n${edited.toString("base64")}\n`));
    }),
  );
  await forAll(damaged, 300, expectRefusedOrPaired);
});

test("so is a damaged PFX", async () => {
  // The first has no MAC and no cipher, so damage reaches the certificates and the key.
  const values = fc.constantFrom(pfxFixture("rsa-unencrypted"), vaultCertificates.pfxRootFirst.value);
  const damaged = editedBytes(values.map((value) => Buffer.from(value, "base64")));
  await forAll(damaged, 100, (bytes) => expectRefusedOrPaired(bytes.toString("base64")));
});

/** A PFX that claims this many iterations for its MAC or for its key, and was quick to make. */
function pfxClaiming(algorithm: "3des" | "aes256", counts: { key?: number; mac?: number }) {
  const { asn1, pki, pkcs12 } = forge;
  const options = { algorithm, count: 0x7f, useMac: counts.mac !== undefined, generateLocalKeyId: false };
  const pfx = pkcs12.toPkcs12Asn1(pki.privateKeyFromPem(rsa.key), null, "", options);
  function claim(node: any, count: number) {
    if (Array.isArray(node.value)) node.value.forEach((child: any) => claim(child, count));
    else if (node.type === asn1.Type.INTEGER && node.value === "\x7f") node.value = asn1.integerToDer(count).getBytes();
    else if (node.type === asn1.Type.OCTETSTRING && node.value.startsWith("\x30\x82")) {
      const inner = asn1.fromDer(node.value);
      claim(inner, count);
      node.value = asn1.toDer(inner).getBytes();
    }
  }
  const [, content, mac] = pfx.value;
  claim(mac ?? content, counts.mac ?? counts.key!);
  return forge.util.encode64(asn1.toDer(pfx).getBytes());
}

test.each([
  ["its MAC", pfxClaiming("3des", { mac: 2 ** 31 - 1 })],
  ["a 3DES key", pfxClaiming("3des", { key: 1_000_001 })],
  ["an AES key", pfxClaiming("aes256", { key: 1_000_001 })],
])("a PFX that asks for too many iterations for %s is refused", async (_, value) => {
  expect((await rejection(read(value))).message).toContain("is a PFX that needs too many iterations");
  expect((await read(pfxFixture("rsa-aes"))).chain).toBe(rsa.chain);
});

test.each([
  ["rsa-aes", 3],
  ["rsa-3des", 5],
])("the iterations of %s are counted over all %i of its derivations", async (name, derivations) => {
  const open = (limit: number) =>
    readPfx(runtime, Buffer.from(pfxFixture(name), "base64"), (problem) => new Error(problem) as any, limit);
  expect((await open(2048 * derivations)).keys).toHaveLength(1);
  await expect(open(2048 * derivations - 1)).rejects.toThrow("too many iterations");
});

test("a PFX that was made with 200,000 iterations opens", async () => {
  expect((await read(pfxFixture("rsa-aes-slow"))).chain).toBe(rsa.chain);
});

/** How often the event loop turned while the file was being opened. */
async function turnsWhileOpening(pfx: forge.asn1.Asn1) {
  const bytes = Buffer.from(forge.asn1.toDer(pfx).getBytes(), "binary");
  let turns = 0;
  let next = setImmediate(function count() {
    turns++;
    next = setImmediate(count);
  });
  const { keys } = await readPfx(runtime, bytes, (problem) => new Error(problem)).finally(() => clearImmediate(next));
  expect(keys).toHaveLength(1);
  return turns;
}

test("the event loop keeps turning while a slow PFX is opened", async () => {
  const pfx: any = forge.asn1.fromDer(atob(pfxFixture("rsa-aes-slow")));
  // Without its MAC, all the work is PBKDF2's.
  pfx.value.pop();
  expect(await turnsWhileOpening(pfx)).toBeGreaterThan(0);

  // With 3DES, all of it is PKCS#12's own derivation: two digests for the key, and one for the IV.
  const options = { algorithm: "3des", count: 10_000, useMac: false, generateLocalKeyId: false } as const;
  const legacy = forge.pkcs12.toPkcs12Asn1(forge.pki.privateKeyFromPem(rsa.key), null, "", options);
  expect(await turnsWhileOpening(legacy)).toBeGreaterThanOrEqual(30);
});
