import { createPublicKey, X509Certificate } from "node:crypto";
import { ClientSecretCredential } from "@azure/identity";
import { SecretClient } from "@azure/keyvault-secrets";
import { createRemoteJWKSet, jwtVerify } from "jose";
import { afterAll, expect, inject, onTestFinished, test } from "vitest";
import { startEntra } from "../../sandbox/stand-ins/entra.ts";
import { startKeyVault, VAULT_AUDIENCE } from "../../sandbox/stand-ins/key-vault.ts";

const tls = inject("tls");
const entra = await startEntra({ tls });
const app = entra.addApplication();
afterAll(() => entra.stop());

const credentialOf = ({ clientId, clientSecret }: typeof app) =>
  new ClientSecretCredential(entra.tenantId, clientId, clientSecret, {
    authorityHost: entra.url,
    disableInstanceDiscovery: true,
  });

async function setUp(maxRetries = 0) {
  const vault = await startKeyVault({ name: "team-kv", tls, entra });
  onTestFinished(() => vault.stop());
  vault.allow(app.clientId);
  const options = { disableChallengeResourceVerification: true, retryOptions: { maxRetries } };
  async function get(path: string, aud = VAULT_AUDIENCE) {
    const headers = { authorization: `Bearer ${await entra.issueToken({ aud, azp: app.clientId })}` };
    const response = await fetch(vault.url + path, { headers });
    return { status: response.status, body: (await response.json()) as any };
  }
  return { vault, get, client: new SecretClient(vault.url, credentialOf(app), options) };
}

async function collect<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

test("a token verifies against the published keys until its key is retired", async () => {
  const { token } = await credentialOf(app).getToken("api://fleetsync/.default");
  const discovery: any = await (await fetch(`${entra.issuer}/.well-known/openid-configuration`)).json();
  const verify = () => jwtVerify(token, createRemoteJWKSet(new URL(discovery.jwks_uri)), { issuer: discovery.issuer });
  entra.rollKey();
  const claims = { aud: "api://fleetsync", azp: app.clientId, oid: app.objectId, tid: entra.tenantId };
  expect((await verify()).payload).toMatchObject(claims);
  entra.rollKey({ retireOld: true });
  await expect(verify()).rejects.toMatchObject({ code: "ERR_JWKS_NO_MATCHING_KEY" });
});

test.each([
  [{ clientSecret: "wrong" }, "AADSTS7000215"],
  [{ clientId: "unknown" }, "AADSTS700016"],
])("Entra refuses %o", async (change, code) => {
  await expect(credentialOf({ ...app, ...change }).getToken(`${VAULT_AUDIENCE}/.default`)).rejects.toThrow(code);
});

test("a secret is read in any case, latest or by version, even when expired", async () => {
  const { vault, client } = await setUp();
  const properties = {
    contentType: "text/plain",
    tags: { a: "b" },
    expiresOn: new Date(2000),
    notBefore: new Date(1000),
  };
  const { version } = vault.setSecret("Db-Password", "one", properties);
  vault.setSecret("db-password", "two");
  expect(await client.getSecret("DB-PASSWORD")).toMatchObject({ name: "Db-Password", value: "two" });
  expect(await client.getSecret("db-password", { version })).toMatchObject({
    value: "one",
    properties: { ...properties, version },
  });
  const read = { kind: "secret", clientId: app.clientId, status: 200 };
  expect(vault.reads).toMatchObject([read, { ...read, version }]);
});

test("secrets and versions are listed in pages of 25", async () => {
  const { vault, client } = await setUp();
  const versions = Array.from({ length: 30 }, () => vault.setSecret("many", "v").version);
  for (let index = 0; index < 30; index++) vault.setSecret(`s${index}`, "v", { tags: { team: "shop" } });
  const pages = await collect(client.listPropertiesOfSecretVersions("many").byPage());
  expect(pages.map((page) => page.length)).toEqual([25, 5]);
  expect(new Set(pages.flat().map(({ version }) => version))).toEqual(new Set(versions));
  const secrets = await collect(client.listPropertiesOfSecrets());
  expect([secrets.length, secrets.filter(({ tags }) => tags?.team === "shop").length]).toEqual([31, 30]);
});

test("a secret is set, disabled and deleted over the wire", async () => {
  const { vault, client } = await setUp();
  const events: object[] = [];
  vault.onNewVersion(({ name, version }) => events.push(vault.newVersionEvent(name, version, "cloudevents")));
  const { version = "" } = (await client.setSecret("db", "é")).properties;
  expect((await client.getSecret("db")).value).toBe("é");
  const [type, data] = ["Microsoft.KeyVault.SecretNewVersionCreated", { VaultName: "team-kv", Version: version }];
  expect(events).toMatchObject([{ type, data, subject: "db", source: vault.resourceId }]);
  expect(vault.newVersionEvent("db", version, "eventgrid")).toMatchObject({ eventType: type, data });

  await client.updateSecretProperties("db", version, { enabled: false });
  const details = { error: { innerError: { code: "SecretDisabled" } } };
  await expect(client.getSecret("db")).rejects.toMatchObject({ statusCode: 403, details });
  await client.beginDeleteSecret("db");
  await expect(client.getSecret("db")).rejects.toMatchObject({ statusCode: 404, code: "SecretNotFound" });
});

test("a certificate is also a secret and a public key", async () => {
  const { vault, client, get } = await setUp();
  const { version } = vault.setCertificate("web", { value: tls.key + tls.cert, cer: tls.cert });
  expect((await client.getSecret("web")).value).toBe(tls.key + tls.cert);
  expect((await get(`/certificates/web/${version}`)).body.cer).toBe(
    new X509Certificate(tls.cert).raw.toString("base64"),
  );
  expect((await get("/certificates/web/versions")).body.value).toHaveLength(1);
  const jwk = createPublicKey(tls.cert).export({ format: "jwk" });
  vault.setKey("signing", { ...jwk, d: "private" });
  expect((await get("/keys/web")).body.key).toMatchObject(jwk);
  expect((await get("/keys/signing/")).body.key).toEqual({ ...jwk, kid: expect.stringContaining("/keys/signing/") });
  expect((await get("/secrets/signing")).status).toBe(404);
});

test("the vault refuses another audience and a denied client, and fails when told to", async () => {
  const { vault, client, get } = await setUp();
  vault.setSecret("db", "one");
  expect((await get("/secrets/db", "api://other")).status).toBe(401);
  vault.fail(503);
  await expect(client.getSecret("db")).rejects.toMatchObject({ statusCode: 503 });
  vault.fail(undefined);
  vault.deny(app.clientId);
  await expect(client.getSecret("db")).rejects.toMatchObject({ statusCode: 403, code: "Forbidden" });
});

test("the SDK obeys the Retry-After of a throttled vault", async () => {
  const { vault, client } = await setUp(3);
  vault.setSecret("db", "one");
  vault.throttle({ forMs: 600_000, retryAfterSeconds: 1 });
  const held = vault.holdNextRead("db");
  const read = client.getSecret("db");
  await held.reached;
  vault.throttle({ forMs: 0 });
  held.release();
  expect((await read).value).toBe("one");
  expect(vault.reads.map(({ status }) => status)).toEqual([429, 200]);
});

test("a held read arrives with the value it had when it was made", async () => {
  const { vault, client } = await setUp();
  vault.setSecret("db", "old");
  const held = vault.holdNextRead("DB");
  const slow = client.getSecret("db");
  await held.reached;
  vault.setSecret("db", "new");
  expect((await client.getSecret("db")).value).toBe("new");
  held.release();
  expect((await slow).value).toBe("old");
});
