import { generateKeyPairSync, randomUUID } from "node:crypto";
import { decodeJwt, decodeProtectedHeader, SignJWT, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { readSettings } from "../../shared/settings.ts";
import { ids } from "../support/sites.ts";
import { startWorld, useWorld } from "../support/use-world.ts";
import { AUDIENCE, BARE_CLUSTER, ENTRA_SETTINGS, OWNER } from "./support.ts";

const clientId = randomUUID();
const world = useWorld({ env: { ...ENTRA_SETTINGS, FLEETSYNC_API_AUDIENCE: `api://${clientId}` } });
const issue = (claims: object = {}) => world.entra.issueToken({ aud: clientId, oid: OWNER, ...claims });
const statusWith = async (token: string) => (await world.api.call("GET", "/events", undefined, { token })).status;
const now = () => Math.floor(Date.now() / 1000);

test("tokens of both versions are accepted, and what they write names their holder", async () => {
  expect(await statusWith(await issue())).toBe(200);
  const token = await issue({
    iss: `https://sts.windows.net/${world.entra.tenantId}/`,
    aud: `api://${clientId}`,
    scp: "access",
  });
  const id = await world.api.put(ids.cluster(world.group, "signed"), BARE_CLUSTER, { token });
  expect((await world.api.get(id)).systemData).toMatchObject({ createdBy: OWNER, createdByType: "User" });
  expect(await world.api.events(id)).toMatchObject([{ data: { caller: OWNER } }]);
});

test.each([
  ["has expired", { exp: now() - 1 }],
  ["never expires", { exp: undefined }],
  ["is not yet valid", { nbf: now() + 3000 }],
  ["is for another audience", { aud: "https://vault.azure.net" }],
  ["is of another tenant", { iss: `https://sts.windows.net/${randomUUID()}/` }],
  ["names nobody", { oid: undefined }],
  ["names the queue", { oid: "queue" }],
])("a token that %s gets 401", async (_, claims) => {
  expect(await statusWith(await issue(claims))).toBe(401);
});

test("a forged token gets 401, and is not logged", async () => {
  const good = await issue({ oid: randomUUID() });
  const claims = { ...decodeJwt(good), oid: OWNER };
  const { kid } = decodeProtectedHeader(good);
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const [header, , signature] = good.split(".");
  const forged = [
    `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.${signature}`,
    await new SignJWT(claims).setProtectedHeader({ alg: "RS256", kid }).sign(privateKey),
    await new SignJWT(claims).setProtectedHeader({ alg: "RS256", kid: "unknown" }).sign(privateKey),
    await new SignJWT(claims).setProtectedHeader({ alg: "HS256", kid }).sign(Buffer.alloc(32)),
    new UnsecuredJWT(claims).encode(),
    "not-a-token",
  ];
  for (const token of forged) {
    expect(await statusWith(token)).toBe(401);
    expect(world.log()).not.toContain(token);
  }
});

test("a new signing key works at once, and a retired one then stops", async () => {
  const old = await issue();
  expect(await statusWith(old)).toBe(200);
  world.entra.rollKey({ retireOld: true });
  expect(await statusWith(await issue())).toBe(200);
  expect(await statusWith(old)).toBe(401);
});

test("while Entra is down, known keys still serve, and an unknown one is a 503", async () => {
  const { entra, api } = await startWorld({ env: ENTRA_SETTINGS });
  const call = async () =>
    api.call("GET", "/events", undefined, { token: await entra.issueToken({ aud: AUDIENCE, oid: OWNER }) });
  expect((await call()).status).toBe(200);
  await entra.stop();
  expect((await call()).status).toBe(200);
  entra.rollKey();
  expect(await call()).toMatchObject({ status: 503, body: { error: { code: "SigningKeysUnavailable" } } });
});

test("bad settings are named, and a list of Owners may have spaces", () => {
  expect(() => readSettings({ FLEETSYNC_API_AUDIENCE: AUDIENCE })).toThrow("AZURE_TENANT_ID is required");
  expect(() => readSettings({ FLEETSYNC_OWNERS: "someone@example.com" })).toThrow("FLEETSYNC_OWNERS[0] must be");
  expect(readSettings({ FLEETSYNC_OWNERS: ` ${OWNER}, queue,` }).env.FLEETSYNC_OWNERS).toEqual([OWNER, "queue"]);
});
