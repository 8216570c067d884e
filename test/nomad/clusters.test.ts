import { createPublicKey } from "node:crypto";
import fc from "fast-check";
import { beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { nomadCall, nomadRequest, startNomad } from "../../sandbox/nomad.ts";
import { serveJson } from "../../sandbox/stand-ins/server.ts";
import { createAuthority, createClientCertificate, createLoopbackTls } from "../../sandbox/system/tls.ts";
import { nomadTypes } from "../../shared/resources/nomad/index.ts";
import { addNomadCluster, nomadClusterId, shellJob, useNomad } from "../support/nomad.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const nomad = useNomad();
const world = useWorld();
let clusterId: string;
beforeAll(async () => void (clusterId = await addNomadCluster(world, nomad, { region: "global" })));

const live = (path: string) => world.api.get(`${clusterId}/live/${path}`);
const register = (properties: object) =>
  world.api.call("PUT", nomadClusterId(world.group, unique("nomad")), {
    location: "westeurope",
    properties: { address: nomad.url, token: nomad.adminToken, ...properties },
  });
const codeOf = async (properties: object) => (await world.api.ended(await register(properties))).error?.code;

test("a wrong token, region, CA or address fails with the reason", async () => {
  expect(await codeOf({ token: crypto.randomUUID() })).toBe("ClusterAuthenticationFailed");
  expect(await codeOf({ region: "mars" })).toBe("NomadRegionNotFound");
  expect(await codeOf({ caCertificate: createAuthority().cert })).toBe("ClusterTlsFailed");
  for (const bad of [{ address: "nomad:4646" }, { caCertificate: inject("tls").key }, { headers: { Host: "x" } }]) {
    expect((await register(bad)).body.error.target).toContain(`properties.${Object.keys(bad)[0]}`);
  }
  const moved = await world.api.call("PATCH", clusterId, { properties: { address: "https://127.0.0.1:1" } });
  expect(moved.body.error.message).toMatch(/token must be sent again/);
});

test("mutual TLS works, and the certificate's expiry is shown and announced", async () => {
  const authority = createAuthority();
  const expiresOn = new Date(Math.floor(Date.now() / 1000) * 1000 + 86_400_000);
  const identity = createClientCertificate(authority, { user: "cli.global.nomad", expiresOn });
  const strict = await startNomad({ tls: createLoopbackTls(authority), clientCertificate: identity, serverOnly: true });
  onTestFinished(strict.stop);
  const id = await addNomadCluster(world, strict, { clientCertificate: identity.cert, clientKey: identity.key });
  const { properties } = await world.api.get(id);
  expect(properties).toMatchObject({ connectivityStatus: "Connected", credentialExpiresOn: expiresOn.toISOString() });
  expect(JSON.stringify(properties)).not.toMatch(new RegExp(`PRIVATE KEY|${strict.adminToken}`));
  expect(await world.api.events(id, "NearExpiry")).toHaveLength(1);
});

test("headers reach a proxy that asks for them", async () => {
  const proxy = await serveJson(inject("tls"), async ({ headers }) =>
    headers["x-gate"] === "header-marker" ? { status: 200, body: "leader" } : { status: 401 },
  );
  onTestFinished(proxy.stop);
  expect(await codeOf({ address: proxy.url })).toBe("ClusterAuthenticationFailed");
  expect(await codeOf({ address: proxy.url, headers: { "X-Gate": "header-marker" } })).toBeUndefined();
  expect(world.api.replies.join() + world.storedText()).not.toContain("header-marker");
});

test("a scheduler configuration changes only the settings that it names", async () => {
  const id = `${clusterId}/schedulerConfigs/default`;
  const body = { properties: { schedulerAlgorithm: "spread", preemptionConfig: { batchSchedulerEnabled: true } } };
  const { changes } = (await world.api.call("POST", `${id}/whatIf`, body)).body;
  expect(changes).toMatchObject([{ action: "Change", keys: ["preemptionConfig", "schedulerAlgorithm"] }]);
  await world.api.put(id, body);
  const wanted = {
    SchedulerAlgorithm: "spread",
    PreemptionConfig: { BatchSchedulerEnabled: true, SystemSchedulerEnabled: true },
  };
  const config = await live("schedulerConfig");
  expect(config).toMatchObject(wanted);
  await nomadCall(nomad, "PUT", "/v1/operator/scheduler/configuration", { ...config, SchedulerAlgorithm: "binpack" });
  await world.api.put(id, body);
  await world.api.delete(id);
  expect(await live("schedulerConfig")).toMatchObject(wanted);
  expect((await world.api.call("PUT", `${clusterId}/schedulerConfigs/other`, body)).status).toBe(400);
});

test("only Owners write ACL objects", () => {
  const acl = nomadTypes.filter(({ type }) => type.includes("/acl"));
  expect(acl.map((type) => type.api.writeRight)).toEqual(Array(5).fill("own"));
  expect(acl.flatMap((type) => type.api.actions?.listSecret.right ?? [])).toEqual(["own"]);
});

test("an OIDC client secret is write-only, and a new one is sent", async () => {
  const id = `${clusterId}/aclAuthMethods/sso`;
  const config = {
    oidcDiscoveryUrl: "https://127.0.0.1:1",
    oidcClientId: "nomad",
    allowedRedirectUris: ["https://127.0.0.1:1/back"],
  };
  const body = (more: object) => ({ properties: { type: "OIDC", maxTokenTtl: "1h", config: { ...config, ...more } } });
  const changesOf = async (more: object) => (await world.api.call("POST", `${id}/whatIf`, body(more))).body.changes;
  await world.api.put(id, body({ oidcClientSecret: "oidc-marker" }));
  expect(await changesOf({})).toEqual([]);
  expect(await changesOf({ oidcClientSecret: "oidc-marker-2" })).toMatchObject([{ keys: ["config.oidcClientSecret"] }]);
  await world.api.put(id, body({ oidcClientSecret: "oidc-marker-2" }));
  const { CreateIndex, ModifyIndex } = await nomadCall<any>(nomad, "GET", "/v1/acl/auth-method/sso");
  expect(ModifyIndex).toBeGreaterThan(CreateIndex);
  expect(world.api.replies.join() + world.storedText()).not.toContain("oidc-marker");
});

test("a field that this Nomad does not know or license is reported", async () => {
  const attempt = async (properties: object) =>
    (await world.api.attempt("PUT", `${clusterId}/namespaces/${unique("ns")}`, { properties })).error.code;
  expect(await attempt({ requiredExtraClaims: { a: "b" } })).toBe("NomadFieldIgnored");
  expect(await attempt({ nodePoolConfiguration: { default: "all" } })).toBe("NomadEnterpriseRequired");
  expect((await world.api.call("PUT", `${clusterId}/namespaces/a.b`, {})).body.error.target).toBe(
    "properties.nomadName",
  );
});

test("every look-up answers, with no item and no token's secret", async () => {
  const put = (path: string, properties: object) => world.api.put(`${clusterId}/${path}`, { properties });
  await put("variables/db", { path: "shop/db", items: { password: "item-marker" } });
  await put("aclPolicies/reader", { rules: 'node { policy = "read" }' });
  await put("aclRoles/readers", { policies: ["reader"] });
  await put("jobs/web", { jobspec: shellJob("web", { group: "scaling {\n min = 1\n max = 3\n }" }) });
  const { ID: nodeId } = (await live("nodes")).value[0];
  await put("hostVolumes/disk", { nodeId, hostPath: nomad.directory });
  const tokenId = await put("aclTokens/ci", { roles: ["readers"] });
  const { secretId, accessorId } = (await world.api.call("POST", `${tokenId}/listSecret`)).body;
  expect((await nomadRequest({ ...nomad, adminToken: secretId }, "GET", "/v1/nodes")).status).toBe(200);
  world.api.replies.length = 0;

  expect([await live("regions"), await live("datacenters")]).toEqual([{ value: ["global"] }, { value: ["dc1"] }]);
  expect([await live("plugins"), await live("volumes"), await live("services")]).toEqual(Array(3).fill({ value: [] }));
  const keyed = {
    ID: ["nodes", "allocations", "deployments", "scalingPolicies", "jobs", "aclRoles", "volumes?type=host"],
  };
  const kinds = {
    ...keyed,
    Name: ["namespaces", "nodePools", "aclPolicies"],
    Path: ["variables"],
    AccessorID: ["aclTokens"],
  };
  for (const [field, names] of Object.entries(kinds)) {
    for (const name of names) {
      const [first] = (await live(name)).value;
      expect((await live(name.replace(/\?|$/, `/${first[field]}$&`)))[field], name).toBe(first[field]);
    }
  }
  expect(await live("aclTokens/ci")).toMatchObject({ AccessorID: accessorId });
  expect(await live("variables/shop/db")).toMatchObject({ Path: "shop/db" });
  const [{ pem, n }] = (await live("jwks")).value;
  expect(createPublicKey(pem).export({ format: "jwk" }).n).toBe(n);
  for (const path of ["secrets", "aclTokens/self", "jobs/web/submission", "jobs/nothing"]) {
    expect((await world.api.call("GET", `${clusterId}/live/${path}`)).status, path).toBe(404);
  }
  const seen = world.api.replies.join() + world.storedText() + world.log();
  expect(seen).not.toMatch(new RegExp(`item-marker|${secretId}|${nomad.adminToken}`));
});

test.for(["aclTokens?filter", "aclTokens/ci?filter", "nodes?Filter"])("the look-up %s is refused", async (path) => {
  const { status, body } = await world.api.call(
    "GET",
    `${clusterId}/live/${path}=${encodeURIComponent('Name == "ci"')}`,
  );
  expect([status, body.error]).toMatchObject([400, { code: "InvalidQueryParameter", target: "filter" }]);
});

test("parseJob gives Nomad's JSON, and a variable's text stays text", async () => {
  const jobspec = `variable "text" {}\n${shellJob("parsed", { job: "meta {\n text = var.text\n }" })}`;
  const unit = fc.constantFrom("${", "%{", "$", "}", '"', "\\", "b", "\b", "\n", "ü", "😀", "#");
  const survives = async (text: string) => {
    const { body } = await world.api.call("POST", `${clusterId}/parseJob`, { jobspec, variables: { text } });
    expect(body).toMatchObject({ ID: "parsed", Meta: { text } });
  };
  await fc.assert(fc.asyncProperty(fc.string({ unit }), survives), { seed: 5, numRuns: 40 });
  const unset = await world.api.call("POST", `${clusterId}/parseJob`, { jobspec });
  expect([unset.status, unset.body.error.code]).toEqual([400, "InvalidJobspec"]);
});
