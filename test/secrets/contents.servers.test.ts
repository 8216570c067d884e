import { createPublicKey, generateKeyPairSync } from "node:crypto";
import fc from "fast-check";
import { beforeAll, describe, expect, inject, test } from "vitest";
import { ec, rsa, vaultCertificates } from "../support/certificates.ts";
import { addSite, type Site } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const world = useWorld();
let site: Site;
beforeAll(async () => void (site = await addSite(world, inject("clusters")[0])));

const TLS = { kubernetesSecretType: "kubernetes.io/tls" };
const secondsAgo = (seconds: number) => new Date(Date.now() - seconds * 1000);

describe("certificates", () => {
  test.each(Object.entries(vaultCertificates))("%s becomes a usable TLS pair", async (_, certificate) => {
    const name = unique("tls");
    world.vault.setSecret(name, certificate.value, { contentType: certificate.contentType });
    const sync = await site.sync({ mapping: { "tls.crt": name, "tls.key": name }, properties: TLS });
    expect((await sync.secret())?.type).toBe("kubernetes.io/tls");
    expect(await sync.data()).toEqual({ "tls.crt": certificate.chain, "tls.key": certificate.key });
  });

  test("a half can be named for any key, and a cert object is the public certificate alone", async () => {
    const name = unique("tls");
    world.vault.setCertificate(name, { ...vaultCertificates.pfxRootFirst, cer: rsa.leaf });
    const sync = await site.sync({
      objects: [name, { objectName: name, objectType: "cert", objectAlias: "public" }],
      mapping: { chain: `${name}/tls.crt`, key: `${name}/tls.key`, leaf: "public" },
    });
    expect(await sync.data()).toEqual({ chain: rsa.chain, key: rsa.key, leaf: rsa.leaf });

    await world.announce(world.vault.setCertificate(name, { ...vaultCertificates.pfxEc, cer: ec.leaf }));
    await expect.poll(sync.data).toEqual({ chain: ec.chain, key: ec.key, leaf: ec.leaf });
  });

  test("halves that do not match are never written, and the pair moves once they do", async () => {
    const [crt, key] = [unique("crt"), unique("key")];
    world.vault.setSecret(crt, rsa.chain);
    world.vault.setSecret(key, rsa.key);
    const sync = await site.sync({ mapping: { "tls.crt": crt, "tls.key": key }, properties: TLS });
    await world.rotate(crt, ec.chain);
    await expect.poll(() => sync.condition("Ready")).toMatchObject({ status: "False", reason: "InvalidTlsPair" });
    expect(await sync.data()).toEqual({ "tls.crt": rsa.chain, "tls.key": rsa.key });
    await world.rotate(key, ec.key);
    await expect.poll(sync.data).toEqual({ "tls.crt": ec.chain, "tls.key": ec.key });
  });

  test.each([
    ["RSA", () => generateKeyPairSync("rsa", { modulusLength: 2048 })],
    ["EC", () => generateKeyPairSync("ec", { namedCurve: "P-384" })],
  ])("an %s key object is its public key as PEM", async (_, generate) => {
    const [name, { publicKey }] = [unique("key"), generate()];
    world.vault.setKey(name, publicKey.export({ format: "jwk" }));
    const sync = await site.sync({ objects: [{ objectName: name, objectType: "key" }], mapping: { pub: name } });
    expect(createPublicKey((await sync.data())!.pub).equals(publicKey)).toBe(true);
  });
});

describe("values", () => {
  test("an encoding decodes, and no encoding leaves the text as stored", async () => {
    const [base64, hex] = [unique("b"), unique("h")];
    world.vault.setSecret(base64, "AP+ACg==");
    world.vault.setSecret(hex, "00ff800A");
    const objects = [
      { objectName: base64, objectAlias: "decoded", objectEncoding: "base64" },
      { objectName: hex, objectEncoding: "hex" },
      base64,
    ];
    const { data } = (await (await site.sync({ objects, mapping: { a: "decoded", b: hex, c: base64 } })).secret())!;
    const bytes = Buffer.from([0x00, 0xff, 0x80, 0x0a]);
    expect(data).toEqual({ a: bytes, b: bytes, c: Buffer.from("AP+ACg==") });
  });

  test("any text arrives byte for byte", async () => {
    const known = ["a=1\r\nb=ü\n", "", " padded ", "\u007f\u0085\u2028", "\uFEFFmark", '"\\n"', "🔑\0"];
    const texts = [...known, ...fc.sample(fc.string({ unit: "binary", maxLength: 200 }), { seed: 4, numRuns: 25 })];
    const names = texts.map((text) => world.vault.setSecret(unique("text"), text).name);
    const sync = await site.sync({ mapping: Object.fromEntries(names.map((name) => [name, name])) });
    expect((await sync.secret())?.data).toEqual(
      Object.fromEntries(names.map((name, i) => [name, Buffer.from(texts[i])])),
    );
  });

  test("both spellings of objects work", async () => {
    const { name } = world.vault.setSecret(unique("db"), "value");
    const objects = `array: |\r\n  - |\r\n    objectName: ${name}\r\n    objectType: secret\r\n    objectVersionHistory: 1\r\n`;
    const sync = await site.sync({ objects: [], mapping: { key: `${name}/0` }, classProperties: { objects } });
    expect(await sync.data()).toEqual({ key: "value" });
  });
});

describe("versions", () => {
  test("a history is newest first and leaves disabled versions out", async () => {
    const name = unique("key");
    world.vault.setSecret(name, "v1", { createdOn: secondsAgo(30) });
    world.vault.setSecret(name, "v2", { createdOn: secondsAgo(20) });
    world.vault.setSecret(name, "v3", { createdOn: secondsAgo(10), enabled: false });
    const objects = [{ objectName: name, objectVersionHistory: 2 }];
    const sync = await site.sync({ objects, mapping: { now: `${name}/0`, before: `${name}/1` } });
    expect(await sync.data()).toEqual({ now: "v2", before: "v1" });
    await world.rotate(name, "v4");
    await expect.poll(sync.data).toEqual({ now: "v4", before: "v2" });
  });

  test("versions made within one second keep their order", async () => {
    const [name, createdOn] = [unique("key"), secondsAgo(5)];
    for (const value of ["v1", "v2"]) world.vault.setSecret(name, value, { createdOn });
    const objects = [{ objectName: name, objectVersionHistory: 2 }];
    const sync = await site.sync({ objects, mapping: { now: `${name}/0`, before: `${name}/1` } });
    for (let n = 3; n < 8; n++) {
      await world.rotate(name, `v${n}`, { createdOn });
      await expect.poll(sync.data).toEqual({ now: `v${n}`, before: `v${n - 1}` });
    }
  });

  test("a pinned version stays through a rotation, and a history starts at it", async () => {
    const name = unique("db");
    world.vault.setSecret(name, "v1", { createdOn: secondsAgo(30) });
    const { version } = world.vault.setSecret(name, "v2", { createdOn: secondsAgo(20) });
    const sync = await site.sync({
      objects: [{ objectName: name, objectAlias: "pinned", objectVersion: version, objectVersionHistory: 2 }, name],
      mapping: { pinned: "pinned/0", older: "pinned/1", latest: name },
    });
    await world.rotate(name, "v3");
    await expect.poll(sync.data).toEqual({ pinned: "v2", older: "v1", latest: "v3" });
  });
});

describe("the Secret follows its definition", () => {
  test("a key dropped from the mapping goes, from the same object", async () => {
    const [a, b] = ["a", "b"].map((stem) => world.vault.setSecret(unique(stem), stem).name);
    const sync = await site.sync({ mapping: { a, b } });
    const { uid } = (await sync.secret())!.metadata;
    await world.api.patch(sync.id, { properties: { objectSecretMapping: [{ sourcePath: a, targetKey: "a" }] } });
    expect(await sync.data()).toEqual({ a: "a" });
    expect((await sync.secret())?.metadata.uid).toBe(uid);
  });

  test("a change of type, name or location is refused at once, and the Secret still rotates", async () => {
    const { name } = world.vault.setSecret(unique("db"), "first");
    const sync = await site.sync({ mapping: { "tls.crt": name, "tls.key": name } });
    const before = await sync.secret();
    const elsewhere = { type: "CustomLocation", name: `${site.locationId}-other` };
    for (const [target, change] of [
      ["properties.kubernetesSecretType", { properties: TLS }],
      ["properties.targetName", { properties: { targetName: "other" } }],
      ["extendedLocation.name", { extendedLocation: elsewhere }],
    ] as const) {
      const whole = { ...sync.body, ...change, properties: { ...sync.body.properties, ...(change as any).properties } };
      for (const reply of [
        await world.api.call("PATCH", sync.id, change),
        await world.api.call("PUT", sync.id, whole),
      ]) {
        expect(reply).toMatchObject({ status: 400, body: { error: { code: "PropertyChangeNotAllowed", target } } });
      }
    }
    expect(await sync.secret()).toEqual(before);
    await world.rotate(name, "second");
    await expect.poll(async () => (await sync.data())?.["tls.key"]).toBe("second");
  });

  test("a changed class re-drives its syncs, and a class made later mends them", async () => {
    const [a, b] = ["a", "b"].map((stem) => world.vault.setSecret(unique(stem), stem).name);
    const sync = await site.prepare({ objects: [{ objectName: a, objectAlias: "db" }], mapping: { key: "db" } });
    const providerClass = await world.api.get(sync.classId);
    await world.api.delete(sync.classId);
    expect((await world.api.attempt("PUT", sync.id, sync.body)).error.code).toBe("ProviderClassNotFound");
    expect(await sync.condition("Create")).toMatchObject({ status: "False", reason: "ControllerSpcError" });

    await world.api.put(sync.classId, providerClass);
    await expect.poll(async () => (await world.api.get(sync.id)).properties.provisioningState).toBe("Succeeded");
    expect(await sync.data()).toEqual({ key: "a" });
    await world.api.patch(sync.classId, { properties: { objects: providerClass.properties.objects.replace(a, b) } });
    await expect.poll(sync.data).toEqual({ key: "b" });
    await world.rotate(b, "b2");
    await expect.poll(sync.data).toEqual({ key: "b2" });
  });

  test("targetName names the Secret, and a PUT that omits the additions keeps them", async () => {
    const { name } = world.vault.setSecret(unique("db"), "value");
    const additions = { targetName: unique("named"), deletionPolicy: "Retain", partialSync: true, adopt: true };
    const sync = await site.prepare({ mapping: { key: name } });
    await world.api.put(sync.id, { ...sync.body, properties: { ...sync.body.properties, ...additions } });
    expect(await site.data(additions.targetName)).toEqual({ key: "value" });
    await world.api.put(sync.id, sync.body);
    expect((await world.api.get(sync.id)).properties).toMatchObject(additions);
    await world.api.put(sync.id, { ...sync.body, properties: { ...sync.body.properties, deletionPolicy: null } });
    expect((await world.api.get(sync.id)).properties).toMatchObject({ ...additions, deletionPolicy: "Delete" });
  });
});
