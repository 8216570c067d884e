// What is accepted and how it is shown. The cluster has no credential, so nothing is delivered.
import { beforeAll, describe, expect, test } from "vitest";
import { FLUX_API_VERSIONS } from "../../shared/resources/flux/api-versions.ts";
import { base64, fluxId, sources } from "../support/flux.ts";
import { ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const world = useWorld();
const newId = (name = unique("shop")) => fluxId(ids.cluster(world.group, "east"), name);
beforeAll(async () => void (await world.api.put(ids.cluster(world.group, "east"), { location: "westeurope" })));

const send = (method: string, id: string, properties: object, apiVersion?: string) =>
  world.api.call(method, id, { properties }, { apiVersion });
async function write(method: string, id: string, properties: object, apiVersion?: string) {
  const reply = await send(method, id, properties, apiVersion);
  expect(reply.status, reply.text).toBeLessThan(300);
  return (await world.api.get(id)).properties;
}

const { git, bucket, blob, oci } = sources;
const ssh = { url: "git@git.example.test:shop.git" };
const apps = (kustomizations: object) => ({ ...git(), kustomizations });
const key = base64("marker");

test.for(["https://Org@dev.azure.com/org/p/_git/a", "ssh://git@git.example.test/a"])(
  "the user name in %s is kept",
  async (url) => {
    expect((await write("PUT", newId(), git({ url }))).gitRepository.url).toBe(url);
  },
);

describe("bad input gets a 400 that names it", () => {
  test.for<[string, object]>([
    ["a.dependsOn makes a cycle: a -> b -> a", apps({ a: { dependsOn: ["b"] }, b: { dependsOn: ["a"] } })],
    ["makes a cycle: a -> a", apps({ a: { dependsOn: ["a"] } })],
    ["a.dependsOn names 'constructor'", apps({ a: { dependsOn: ["constructor"] } })],
    ["kustomizations.Apps is not a valid key", apps({ Apps: {} })],
    ["has too long a name", apps({ ["a".repeat(50)]: {} })],
    ["at most 100 entries", apps(Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`k${index}`, {}])))],
    ["a.syncIntervalInSeconds must be at least 1", apps({ a: { syncIntervalInSeconds: 0 } })],
    ["a.prunes is not a known field", apps({ a: { prunes: true } })],
    ["gitRepository is required", {}],
    ["bucket does not match sourceKind", { ...bucket(), sourceKind: "GitRepository" }],
    ["gitRepository.url must be a URL", git({ url: "ftp://marker.example.test" })],
    ["gitRepository.url must not hold a password", git({ url: "https://me:marker@git.example.test/a" })],
    ["url must not hold a user name or a token: use httpsUser", git({ url: "https://marker@git.example.test/a" })],
    ["gitRepository.url must not hold a user name", git({ url: "http://marker@dev.azure.com/org/p/_git/a" })],
    ["gitRepository.httpsUser does not suit an SSH URL", git({ ...ssh, httpsUser: "me" }, { httpsKey: key })],
    ["sshPrivateKey does not suit an HTTP", git({}, { sshPrivateKey: key })],
    ["httpsUser is required with configurationProtectedSettings.httpsKey", git({}, { httpsKey: key })],
    ["bucketSecretKey does not suit a source of the kind GitRepository", git({}, { bucketSecretKey: key })],
    [
      "cannot be set together with gitRepository.localAuthRef",
      git({ ...ssh, localAuthRef: "mine" }, { sshPrivateKey: key }),
    ],
    ["githubAppID is required", git({ provider: "GitHub" })],
    ["httpsKey must be base64", git({ httpsUser: "me" }, { httpsKey: "marker!" })],
    ["sshKnownHosts must be base64", git({ ...ssh, sshKnownHosts: "host ssh-rsa marker" })],
    ["bucket.url must have no path", bucket({ url: "https://s3.example.test/b" })],
    ["azureBlob.url must not have a query", blob({ url: "https://a.example.test/?sig=marker" })],
    ["sasToken cannot be set together with azureBlob.accountKey", blob({ accountKey: key, sasToken: "marker" })],
    [
      "must have either clientSecret or clientCertificate",
      blob({ servicePrincipal: { clientId: "c", tenantId: "t" } }),
    ],
    ["ociRepository.url must be a URL that starts with oci://", oci({ url: "https://r.example.test/a" })],
    ["tlsConfig.clientCertificate is required", oci({ tlsConfig: { privateKey: key } })],
    ["namespace must be lower-case", { ...git(), namespace: "a.b" }],
    ["reconciliationWaitDuration must be an ISO 8601", { ...git(), reconciliationWaitDuration: "30m" }],
  ])("%s", async ([message, properties]) => {
    const id = newId();
    const reply = await send("PUT", id, properties);
    expect([reply.status, reply.body.error?.message]).toEqual([400, expect.stringContaining(message)]);
    expect(reply.text).not.toMatch(new RegExp(`marker|${key}`));
    expect((await world.api.call("GET", id)).status).toBe(404);
  });

  test.for(["Shop", "shop_1", "a".repeat(64)])("the name %s", async (name) => {
    expect((await send("PUT", newId(name), git())).body.error.code).toBe("InvalidResourceName");
  });

  test.for([{ scope: "namespace" }, { namespace: "other" }])("a change of %o", async (change) => {
    const id = newId();
    await write("PUT", id, git());
    expect((await send("PATCH", id, change)).body.error.code).toBe("PropertyChangeNotAllowed");
  });
});

test.for<[field: string, first: object, change: object]>([
  ["gitRepository.url", git({ httpsUser: "me" }, { httpsKey: key }), git({ url: "https://other.example.test/a" })],
  ["gitRepository.httpsCACert", git({ httpsUser: "me" }, { httpsKey: key }), git({ httpsCACert: key })],
  ["gitRepository.sshKnownHosts", git(ssh, { sshPrivateKey: key }), git({ ...ssh, sshKnownHosts: key })],
  [
    "bucket.insecure",
    bucket({ insecure: false, accessKey: "a" }, { bucketSecretKey: key }),
    bucket({ insecure: true }),
  ],
  ["azureBlob.url", blob({ sasToken: "sig=1" }), blob({ url: "https://other.example.test" })],
  [
    "ociRepository.url",
    oci({ tlsConfig: { clientCertificate: key, privateKey: key } }),
    oci({ url: "oci://other.example.test/a" }),
  ],
  [
    "ociRepository.tlsConfig.caCertificate",
    oci({ tlsConfig: { clientCertificate: key, privateKey: key, caCertificate: key } }),
    oci({ tlsConfig: { caCertificate: base64("another") } }),
  ],
])("a kept credential does not follow a change of %s", async ([field, first, change]) => {
  const id = newId();
  await write("PUT", id, first);
  expect((await send("PATCH", id, change)).body?.error.message).toContain(
    `must be sent again, or cleared with null, because properties.${field} changes`,
  );
});

test("a write that leaves a write-only CA as it is keeps the key that goes with it", async () => {
  const id = newId();
  await write("PUT", id, oci({ tlsConfig: { clientCertificate: key, privateKey: key, caCertificate: key } }));
  expect(await write("PATCH", id, { suspend: true })).toMatchObject({ suspend: true });
});

describe("api-versions", () => {
  const newest = {
    ...git({ provider: "GitHub", localAuthRef: "app" }),
    kustomizations: { infra: {}, apps: { dependsOn: ["infra"], wait: false, postBuild: { substitute: { a: "1" } } } },
    waitForReconciliation: true,
    reconciliationWaitDuration: "PT5M",
    adopt: true,
  };

  test.for(Object.keys(FLUX_API_VERSIONS))(
    "a PUT or a PATCH through %s keeps what it cannot express",
    async (apiVersion) => {
      for (const properties of [
        newest,
        blob({ servicePrincipal: { clientId: "c", tenantId: "t", clientSecret: "s" } }),
        oci({ insecure: true }),
      ]) {
        const id = newId();
        const { provisioningState, complianceState, errorMessage, ...written } = await write("PUT", id, properties);
        const shown = (await world.api.get(id, { apiVersion })).properties;
        expect(await write("PUT", id, shown, apiVersion)).toMatchObject(written);
        expect(await write("PATCH", id, { suspend: true }, apiVersion)).toMatchObject({ ...written, suspend: true });
      }
    },
  );

  test("the first version has its own shapes, and refuses later ones", async () => {
    const [id, apiVersion] = [newId(), "2022-01-01-preview"];
    const dependsOn = [{ kustomizationName: "infra" }];
    const stored = await write("PUT", id, apps({ infra: {}, apps: { dependsOn } }), apiVersion);
    expect(stored.kustomizations.apps).toMatchObject({ name: "apps", dependsOn: ["infra"], wait: true });
    const defaults = { path: "", prune: false, force: false, timeoutInSeconds: 600, syncIntervalInSeconds: 600 };
    expect((await world.api.get(id, { apiVersion })).properties.kustomizations.apps).toEqual({
      ...defaults,
      dependsOn,
    });
    const refusal = async (properties: object) => (await send("PUT", id, properties, apiVersion)).body.error.target;
    expect(await refusal(apps({ a: { wait: true } }))).toBe("properties.kustomizations.a.wait");
    expect(await refusal(apps({ a: {}, b: { dependsOn: ["a"] } }))).toBe("properties.kustomizations.b.dependsOn");
    expect(await refusal(blob())).toBe("properties.azureBlob");
  });

  test("an older version can replace a source that it cannot show", async () => {
    const id = newId();
    await write("PUT", id, oci());
    expect(await write("PUT", id, git(), "2022-03-01")).not.toHaveProperty("ociRepository");
  });
});
