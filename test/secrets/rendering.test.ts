import { createPrivateKey } from "node:crypto";
import { createSecureContext } from "node:tls";
import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Sensitive } from "../../shared/common/sensitive.ts";
import type { VaultObject } from "../../shared/providers/key-vault/api.ts";
import { readCertificateBundle } from "../../shared/delivery/secret/shape/certificates.ts";
import type { ClassObject } from "../../shared/delivery/secret/shape/class-objects.ts";
import { checkSecretData, renderValue } from "../../shared/delivery/secret/shape/render.ts";
import type { TlsHalf } from "../../shared/delivery/secret/shape/sources.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import {
  ec,
  intermediate,
  pemFixture,
  PFX_CONTENT_TYPE,
  pfxFixture,
  root,
  rsa,
  vaultCertificates,
} from "../support/certificates.ts";
import { refusal, rejection } from "../support/refusal.ts";

const runtime = systemRuntime();
const TLS = "kubernetes.io/tls";
type Options = Partial<ClassObject> & { half?: TlsHalf; key?: string; secretType?: string };

function stored(value: string, contentType?: string, type: VaultObject["type"] = "secret"): VaultObject {
  return { type, name: "shop", version: "v1", value: new Sensitive(value), contentType };
}
function render(fetched: VaultObject, { half, key = "value", secretType = "Opaque", ...settings }: Options = {}) {
  const object: ClassObject = {
    name: "shop",
    type: fetched.type,
    history: 1,
    format: "pem",
    encoding: "utf-8",
    ...settings,
  };
  return renderValue(runtime, { object, index: 0, half }, fetched, { key, secretType });
}
const tls = (fetched: VaultObject, key: string, options?: Options) =>
  render(fetched, { ...options, key, secretType: TLS });
const pairOf = (fetched: VaultObject, options?: Options) =>
  Promise.all(["tls.crt", "tls.key"].map(async (key) => (await tls(fetched, key, options)).toString()));
const data = (entries: Record<string, string | Buffer>) =>
  new Map(Object.entries(entries).map(([key, value]) => [key, Buffer.from(value)]));

describe("bytes survive", () => {
  test("base64 is decoded only when asked", async () => {
    const fetched = stored("AP+ACg==");
    expect([...(await render(fetched, { encoding: "base64" }))]).toEqual([0x00, 0xff, 0x80, 0x0a]);
    expect((await render(fetched)).toString()).toBe("AP+ACg==");
  });

  test("text is not trimmed, added to or escaped", async () => {
    const property = fc.asyncProperty(fc.string({ unit: "binary" }), async (text) => {
      expect(await render(stored(text))).toEqual(Buffer.from(text));
    });
    await fc.assert(property, {
      seed: 1,
      examples: [["a=1\r\nb=ü\n"], ["\uFEFF x "], [""], [rsa.key + root + rsa.leaf]],
    });
  });

  test("any bytes come back from base64 and hex, however they were wrapped", async () => {
    const encodings = fc.constantFrom("base64" as const, "hex" as const);
    const breaks = fc.constantFrom("", "\n", "\r\n");
    const property = fc.asyncProperty(
      fc.uint8Array({ maxLength: 200, size: "max" }),
      encodings,
      breaks,
      async (bytes, encoding, end) => {
        const text = Buffer.from(bytes).toString(encoding).replace(/.{19}/g, `$&${end}`) + end;
        expect(await render(stored(text), { encoding })).toEqual(Buffer.from(bytes));
      },
    );
    await fc.assert(property, { seed: 1 });
  });

  test.each([
    ...["AP+ACg", "AP-ACg==", "AP==ACg=", "A===", "pass word"].map((text) => ["base64", text] as const),
    ...["abc", "0x00", "0g"].map((text) => ["hex", text] as const),
  ])("%s refuses %j", async (encoding, text) => {
    expect((await rejection(render(stored(text), { encoding }))).code).toBe("InvalidSecretEncoding");
  });
});

describe("certificates come out as a usable pair", () => {
  test.each(Object.entries(vaultCertificates))("%s", async (_name, { value, contentType, chain, key }) => {
    const fetched = stored(value, contentType);
    expect(await pairOf(fetched)).toEqual([chain, key]);
    expect(await pairOf(stored(value))).toEqual([chain, key]);
    expect((await render(fetched, { half: "tls.key" })).toString()).toBe(key);
    checkSecretData(TLS, data({ "tls.crt": chain, "tls.key": key }));
    createSecureContext({ cert: chain, key });
  });

  test("PEM in any order, with repeats, saved in any way", async () => {
    const blocks = fc.shuffledSubarray([rsa.key, rsa.leaf, intermediate, root, root, "Bag Attributes\n"], {
      minLength: 6,
    });
    const property = fc.asyncProperty(
      blocks,
      fc.constantFrom("\n", "\r\n", " "),
      fc.constantFrom("", "\uFEFF"),
      async (parts, end, bom) => {
        const save = (texts: string[]) => stored(bom + texts.join("").replaceAll("\n", end));
        expect(await pairOf(save(parts))).toEqual([rsa.chain, rsa.key]);
        expect((await tls(save(parts.filter((part) => part !== rsa.key)), "tls.crt")).toString()).toBe(rsa.chain);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test("an encoded PEM or PFX is decoded first", async () => {
    const pfxAsHex = Buffer.from(pfxFixture("ec-aes"), "base64").toString("hex");
    expect(await pairOf(stored(pfxAsHex), { encoding: "hex" })).toEqual([ec.chain, ec.key]);
    expect(await pairOf(stored(btoa(ec.chain + ec.key)), { encoding: "base64" })).toEqual([ec.chain, ec.key]);
  });

  test.each(["pfxAes", "pfxRc2", "pfxUnencrypted"] as const)("%s followed by seven zero bytes", async (name) => {
    const { value, chain, key } = vaultCertificates[name];
    const padded = Buffer.concat([Buffer.from(value, "base64"), Buffer.alloc(7)]);
    expect(await pairOf(stored(padded.toString("base64")))).toEqual([chain, key]);
  });

  test("a value that is not a PFX is rendered within one turn of the event loop", async () => {
    const nextTurn = new Promise((resolve) => setImmediate(resolve, "too late"));
    const rendering = Promise.all([pairOf(stored(rsa.key + rsa.chain)), render(stored("text"))]);
    expect(await Promise.race([rendering, nextTurn])).toEqual([[rsa.chain, rsa.key], Buffer.from("text")]);
  });

  test("a whole PFX is key and chain as PEM, or itself with format pfx", async () => {
    const { value } = vaultCertificates.pfxRootFirst;
    const fetched = stored(value, "Application/X-PKCS12");
    expect((await render(fetched, { key: "tls.crt" })).toString()).toBe(rsa.key + rsa.chain);
    expect((await render(fetched, { format: "pfx" })).toString()).toBe(value);
    expect(await render(fetched, { format: "pfx", encoding: "base64" })).toEqual(Buffer.from(value, "base64"));
  });

  test("a secret that is just one half keeps its bytes", async () => {
    const key = pemFixture("rsa-pkcs1.key").trimEnd();
    expect((await tls(stored(key), "tls.key")).toString()).toBe(key);
    expect((await tls(stored(rsa.chain.trimEnd()), "tls.crt")).toString()).toBe(rsa.chain.trimEnd());
    expect((await tls(stored(rsa.leaf, undefined, "cert"), "tls.crt")).toString()).toBe(rsa.leaf);
  });

  test("targets of one vault object share the work", async () => {
    const fetched = stored(pfxFixture("ec-aes"), PFX_CONTENT_TYPE);
    expect(await tls(fetched, "tls.crt")).toBe(await tls(fetched, "tls.crt"));
    expect(await readCertificateBundle(runtime, fetched)).toBe(await readCertificateBundle(runtime, fetched));
    expect((await readCertificateBundle(runtime, fetched)).expiresOn).toMatch(/^21\d\d-.*Z$/);
  });
});

describe("errors name the object and the fault, and hold no value", () => {
  const marker = "hunter2-marker!";
  const locked = createPrivateKey(ec.key).export({
    type: "pkcs8",
    format: "pem",
    cipher: "aes-128-cbc",
    passphrase: "x",
  });
  const key: Options = { half: "tls.key" };

  test.each<[string, VaultObject, Options]>([
    ["not valid base64", stored(marker), { encoding: "base64" }],
    ["not valid hex", stored(marker), { encoding: "hex" }],
    ["marked as a PFX", stored(marker, PFX_CONTENT_TYPE), {}],
    ["neither PEM nor", stored(marker), { key: "tls.crt", secretType: TLS }],
    ["not a readable PFX", stored(pfxFixture("rsa-aes").slice(0, 400)), key],
    ["PFX that is protected by a password", stored(pfxFixture("rsa-password")), key],
    ["key that is protected by a password", stored(locked.toString()), key],
    ["exportable", stored(pfxFixture("rsa-no-key")), key],
    ["objectType secret", stored(rsa.leaf, undefined, "cert"), key],
    ["no certificate", stored(rsa.key), { half: "tls.crt" }],
    ["matches none", stored(ec.key + rsa.chain), key],
    ["more than one private key", stored(ec.key + rsa.key + rsa.chain), key],
    ["cut short", stored(rsa.key + rsa.chain.slice(0, -100)), key],
    ["damaged certificate", stored(`-----BEGIN CERTIFICATE-----\n${marker}\n-----END CERTIFICATE-----`), key],
  ])("%s", async (cause, fetched, options) => {
    const error = await rejection(render(fetched, options));
    expect(error.message).toContain("'shop'");
    expect(error.message).toContain(cause);
    expect(inspect(error)).not.toMatch(/hunter2|marker|MII|MIG/);
  });

  test.each([
    ["needs the key tls.key", { "tls.crt": rsa.chain }],
    ["needs the key tls.crt", { "tls.key": rsa.key }],
    ["no PEM certificate", { "tls.crt": marker, "tls.key": rsa.key }],
    ["no PEM private key", { "tls.crt": rsa.chain, "tls.key": "" }],
    ["does not match", { "tls.crt": rsa.chain, "tls.key": ec.key }],
    ["does not match", { "tls.crt": root + rsa.leaf, "tls.key": rsa.key }],
  ])("a TLS Secret is refused every time: %s", (cause, entries) => {
    const secret = data(entries);
    for (let round = 0; round < 2; round++)
      expect(refusal(() => checkSecretData(TLS, secret)).message).toContain(cause);
  });

  test("a Secret holds 1 MiB and no more", () => {
    const full = { a: Buffer.alloc(1024 * 1024) };
    checkSecretData("Opaque", data(full));
    expect(refusal(() => checkSecretData("Opaque", data({ ...full, b: "x" }))).code).toBe("SecretTooLarge");
  });
});
