import { createPublicKey } from "node:crypto";
import { expect, inject, test } from "vitest";
import { kubeRequest } from "../../sandbox/kubernetes.ts";
import { sshPublicKey } from "../../shared/delivery/flux/ssh-keys.ts";
import { addFluxSite, base64, BLOB_URL, GIT, OCI_URL, sources } from "../support/flux.ts";
import { useWorld } from "../support/use-world.ts";

const [east] = inject("clusters");
const world = useWorld();

const { git, bucket, blob, oci } = sources;
const auth = { secretRef: { name: "shop-auth" } };
const local = { secretRef: { name: "mine" } };
const { url } = GIT;
const principal = { clientId: "client", tenantId: "tenant" };
const identities = [{ issuer: "^https://issuer$", subject: "^me$" }];

const protect = (values: Record<string, string>) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)]));
const blobSpec = { provider: "azure", endpoint: BLOB_URL, bucketName: "c" };
const ociSpec = { provider: "generic", url: OCI_URL };
const s3 = { provider: "generic", bucketName: "b", endpoint: "s3.example.test:9000" };
const app = { githubAppID: "1", githubAppInstallationID: "2", githubAppPrivateKey: "marker-app" };

const cases: [string, object, kind: any, spec: object, secrets?: Record<string, object>][] = [
  ["public Git", git({ repositoryRef: { tag: "v1", branch: "" } }), "GitRepository", { url, ref: { tag: "v1" } }],
  [
    "Git with a password and a CA",
    git({ httpsUser: "me", httpsCACert: base64("ca") }, protect({ httpsKey: "marker-ü\r\n" })),
    "GitRepository",
    { url, ...auth },
    { auth: { username: "me", password: "marker-ü\r\n", "ca.crt": "ca" } },
  ],
  [
    "Git with an SSH key",
    git(
      { url: "git@git.example.test:team/shop.git", sshKnownHosts: base64("hosts") },
      protect({ sshPrivateKey: "marker-key" }),
    ),
    "GitRepository",
    { url: "ssh://git@git.example.test/team/shop.git", ...auth },
    { auth: { identity: "marker-key", known_hosts: "hosts" } },
  ],
  [
    "Git with a local Secret",
    git({ url: "ssh://git@host/shop", localAuthRef: "mine" }),
    "GitRepository",
    { url: "ssh://git@host/shop", ...local },
  ],
  ["Git with workload identity", git({ provider: "Azure" }), "GitRepository", { url, provider: "azure" }],
  [
    "Git with a GitHub App",
    git({ provider: "GitHub" }, protect(app)),
    "GitRepository",
    { url, provider: "github", ...auth },
    { auth: app },
  ],
  [
    "a bucket with keys, over TLS",
    bucket({ accessKey: "id" }, protect({ bucketSecretKey: "marker-s3" })),
    "Bucket",
    { ...s3, ...auth },
    { auth: { accesskey: "id", secretkey: "marker-s3" } },
  ],
  [
    "a bucket with a local Secret, over HTTP",
    bucket({ url: "http://s3.example.test:9000", localAuthRef: "mine" }),
    "Bucket",
    { ...s3, insecure: true, ...local },
  ],
  [
    "Blob with an account key",
    blob({ accountKey: base64("marker-account") }),
    "Bucket",
    { ...blobSpec, ...auth },
    { auth: { accountKey: base64("marker-account") } },
  ],
  [
    "Blob with a SAS token",
    blob({ sasToken: "sv=1&sig=marker-sas" }),
    "Bucket",
    { ...blobSpec, ...auth },
    { auth: { sasKey: "sv=1&sig=marker-sas" } },
  ],
  [
    "Blob with a client secret",
    blob({ servicePrincipal: { ...principal, clientSecret: "marker-sp" } }),
    "Bucket",
    { ...blobSpec, ...auth },
    { auth: { ...principal, clientSecret: "marker-sp" } },
  ],
  [
    "Blob with a client certificate",
    blob({
      servicePrincipal: {
        ...principal,
        clientCertificate: base64("marker-pfx"),
        clientCertificatePassword: "marker-pw",
        clientCertificateSendChain: true,
      },
    }),
    "Bucket",
    { ...blobSpec, ...auth },
    {
      auth: {
        ...principal,
        clientCertificate: "marker-pfx",
        clientCertificatePassword: "marker-pw",
        clientCertificateSendChain: "true",
      },
    },
  ],
  [
    "Blob with a managed identity",
    blob({ managedIdentity: { clientId: "mi" } }),
    "Bucket",
    { ...blobSpec, ...auth },
    { auth: { clientId: "mi" } },
  ],
  ["Blob with a local Secret", blob({ localAuthRef: "mine" }), "Bucket", { ...blobSpec, ...local }],
  [
    "OCI with workload identity",
    oci({ useWorkloadIdentity: true, serviceAccountName: "puller", repositoryRef: { semver: "1.x" } }),
    "OCIRepository",
    { ...ociSpec, provider: "azure", serviceAccountName: "puller", ref: { semver: "1.x" } },
  ],
  [
    "OCI with a local Secret, over HTTP",
    oci({ localAuthRef: "mine", insecure: true, layerSelector: { operation: "copy" } }),
    "OCIRepository",
    { ...ociSpec, insecure: true, layerSelector: { operation: "copy" }, ...local },
  ],
  [
    "OCI with mutual TLS and signatures",
    oci({
      tlsConfig: protect({ clientCertificate: "marker-crt", privateKey: "marker-tls", caCertificate: "marker-ca" }),
      verify: { verificationConfig: { "a.pub": base64("one"), "b.pub": "-----two" }, matchOidcIdentity: identities },
    }),
    "OCIRepository",
    {
      ...ociSpec,
      certSecretRef: { name: "shop-tls" },
      verify: { provider: "cosign", secretRef: { name: "shop-verify" }, matchOIDCIdentity: identities },
    },
    {
      tls: { "tls.crt": "marker-crt", "tls.key": "marker-tls", "ca.crt": "marker-ca" },
      verify: { "a.pub": "one", "b.pub": "-----two" },
    },
  ],
];

test.for(cases)(
  "%s becomes the source and the Secrets that Flux expects",
  async ([, properties, kind, spec, secrets = {}]) => {
    const site = await addFluxSite(world, east);
    const id = await site.put("shop", { ...properties });
    const source = await site.get(kind, "shop");
    expect(source.spec).toEqual({ interval: "600s", timeout: "600s", ...spec });

    // What a GET shows is enough to write the resource again, with no change to the cluster.
    await world.api.put(id, await world.api.get(id));
    expect(await site.get(kind, "shop")).toEqual(source);
    expect(await site.names()).toEqual([
      `${kind}/shop`,
      ...Object.keys(secrets).map((ending) => `Secret/shop-${ending}`),
    ]);
    for (const [ending, data] of Object.entries(secrets)) expect(await site.secret(`shop-${ending}`)).toEqual(data);
    expect([...world.api.replies, world.log(), world.storedText()].join()).not.toMatch(
      new RegExp(`marker-|${base64("marker")}`),
    );
  },
);

test("an SSH source with no key gets one, which lasts until a key is given", async () => {
  const site = await addFluxSite(world, east);
  const id = await site.put("shop", git({ url: "git@git.example.test:shop.git", sshKnownHosts: base64("hosts") }));
  const { identity } = (await site.secret("shop-auth"))!;
  expect(createPublicKey(identity).asymmetricKeyType).toBe("rsa");
  expect((await site.shown("shop")).repositoryPublicKey).toMatch(/^ssh-rsa AAAA/);
  expect((await site.shown("shop")).repositoryPublicKey).toBe(sshPublicKey(identity));
  expect([...world.api.replies, world.log(), world.storedText()].join()).not.toContain(identity.split("\n")[20]);

  await site.remove("Secret", "shop-auth");
  await world.api.patch(id, { properties: { kustomizations: { apps: {} } } });
  expect((await site.secret("shop-auth"))!.identity).toBe(identity);
  await world.api.patch(id, { properties: { configurationProtectedSettings: protect({ sshPrivateKey: "own" }) } });
  expect((await site.secret("shop-auth"))!.identity).toBe("own");
  expect((await site.shown("shop")).repositoryPublicKey).toBeUndefined();
});

test("one way of signing in to Blob storage replaces another", async () => {
  const site = await addFluxSite(world, east);
  await site.put("shop", blob({ accountKey: base64("key") }));
  await site.put("shop", blob({ sasToken: "sig=1" }));
  expect(await site.secret("shop-auth")).toEqual({ sasKey: "sig=1" });
});

test("in namespace scope Flux applies as an account whose rights end at the namespace", async () => {
  const site = await addFluxSite(world, east);
  await site.put("shop", { scope: "namespace", kustomizations: { apps: {} } });
  const { serviceAccountName } = (await site.get("Kustomization", "shop-apps")).spec;
  expect(await site.get("ServiceAccount", serviceAccountName)).toBeDefined();
  async function may(group: string, resource: string, namespace?: string) {
    const spec = {
      user: `system:serviceaccount:${site.namespace}:${serviceAccountName}`,
      resourceAttributes: { verb: "create", group, resource, namespace },
    };
    return (await kubeRequest<any>(east, "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).body
      .status.allowed;
  }
  await expect.poll(() => may("apps", "deployments", site.namespace)).toBe(true);
  expect(await may("apps", "deployments", "default")).toBe(false);
  expect(await may("", "namespaces")).toBe(false);
  expect(await may("rbac.authorization.k8s.io", "clusterrolebindings")).toBe(false);
});
