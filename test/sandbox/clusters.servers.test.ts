import { ClientAssertionCredential } from "@azure/identity";
import { Agent, ProxyAgent, request } from "undici";
import { expect, inject, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import * as kube from "../../sandbox/kubernetes.ts";
import { EXCHANGE_AUDIENCE, startEntra } from "../../sandbox/stand-ins/entra.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { startForwardProxy } from "../support/forward-proxy.ts";

const [east, west] = inject("clusters");
const tls = inject("tls");
const secretsIn = (namespace: string) => `/api/v1/namespaces/${namespace}/secrets`;
const createSecret = (cluster: kube.Cluster, namespace: string, name: string) =>
  kube.kubeRequest(cluster, "POST", secretsIn(namespace), { metadata: { name }, data: { key: "/wA=" } });

async function statusWith(kubeconfig: string, path: string) {
  const { clusters, users } = parse(kubeconfig);
  const [{ cluster }, { user }] = [clusters[0], users[0]];
  const pem = (data?: string) => data && Buffer.from(data, "base64");
  const [cert, key] = [pem(user["client-certificate-data"]), pem(user["client-key-data"])];
  const dispatcher = new Agent({ connect: { ca: pem(cluster["certificate-authority-data"]), cert, key } });
  onTestFinished(() => dispatcher.destroy());
  const headers = user.token ? { authorization: `Bearer ${user.token}` } : {};
  const { statusCode, body } = await request(cluster.server + path, { dispatcher, headers });
  await body.dump();
  return statusCode;
}

test("clusters share neither objects nor credentials", async () => {
  const namespace = await kube.createNamespace(east);
  await createSecret(east, namespace, "db");
  expect((await kube.readSecret(east, namespace, "db"))?.data).toEqual({ key: Buffer.from([255, 0]) });
  expect(await kube.readSecret(west, namespace, "db")).toBeUndefined();
  expect(await statusWith(kube.kubeconfigFor(west, east.adminToken), secretsIn(namespace))).toBe(401);
});

test.each([
  [false, 403],
  [true, 200],
])("a service account has its rules at once (cluster-wide: %s)", async (clusterWide, elsewhere) => {
  const namespace = await kube.createNamespace(east);
  const rules = [{ apiGroups: [""], resources: ["secrets"], verbs: ["list"] }];
  const kubeconfig = await kube.createServiceAccountKubeconfig(east, { namespace, name: "sync", rules, clusterWide });
  expect(await statusWith(kubeconfig, secretsIn(namespace))).toBe(200);
  expect(await statusWith(kubeconfig, secretsIn("default"))).toBe(elsewhere);
  expect(await statusWith(kubeconfig, "/api/v1/nodes")).toBe(403);
});

test("a client certificate signs in with its groups, on its own cluster only", async () => {
  const certificate = kube.issueClientCertificate(east, { user: "ada", groups: ["system:masters"] });
  expect(await statusWith(kube.kubeconfigFor(east, certificate), secretsIn("default"))).toBe(200);
  expect(await statusWith(kube.kubeconfigFor(west, certificate), secretsIn("default"))).toBe(401);
});

test("Entra exchanges a service account token only if issuer, subject, audience and signature fit", async () => {
  const entra = await startEntra({ tls });
  onTestFinished(() => entra.stop());
  const { clientId } = entra.addApplication();
  const namespace = await kube.createNamespace(west, await kube.createNamespace(east));
  async function exchange(cluster: kube.Cluster, name: string, audience = EXCHANGE_AUDIENCE) {
    await kube.createServiceAccount(cluster, { namespace, name, rules: [] });
    const assertion = await kube.requestServiceAccountToken(cluster, { namespace, name, audiences: [audience] });
    const options = { authorityHost: entra.url, disableInstanceDiscovery: true };
    const credential = new ClientAssertionCredential(entra.tenantId, clientId, async () => assertion, options);
    return entra.verifyToken((await credential.getToken("api://demo/.default")).token, "api://demo");
  }
  const federated = { cluster: east, subject: `system:serviceaccount:${namespace}:sync` };
  entra.addFederatedCredential(clientId, federated);
  expect(await exchange(east, "sync")).toMatchObject({ azp: clientId });
  await expect(exchange(west, "sync")).rejects.toThrow("AADSTS700211");
  await expect(exchange(east, "other")).rejects.toThrow("AADSTS700213");
  await expect(exchange(east, "sync", "api://other")).rejects.toThrow("AADSTS700212");
  entra.addFederatedCredential(clientId, { ...federated, issuer: west.issuer });
  await expect(exchange(west, "sync")).rejects.toThrow("AADSTS700027");
  entra.removeFederatedCredential(clientId, federated);
  await expect(exchange(east, "sync")).rejects.toThrow("AADSTS700211");
});

test("the cluster proxy holds, drops, refuses and hangs", async () => {
  const proxy = await startClusterProxy(east, tls);
  onTestFinished(proxy.stop);
  const namespace = await kube.createNamespace(east);
  const exists = async (name: string) => Boolean(await kube.readSecret(east, namespace, name));
  const create = (name: string) =>
    createSecret(proxy.cluster, namespace, name).then(
      ({ status }) => status,
      () => "cut",
    );

  const held = proxy.holdNext({ method: "POST", path: "/secrets" });
  const late = create("late");
  await held.reached;
  expect([await create("prompt"), await exists("late")]).toEqual([201, false]);
  held.release();
  expect(await late).toBe(201);

  proxy.dropNextReply(({ method }) => method === "POST");
  expect([await create("dropped"), await exists("dropped")]).toEqual(["cut", true]);
  proxy.refuse();
  expect([await create("refused"), await exists("refused")]).toEqual(["cut", false]);

  proxy.hang();
  const hung = create("hung");
  await expect.poll(() => proxy.requests.length).toBe(5);
  proxy.restore();
  expect([await hung, await exists("hung"), await create("after")]).toEqual(["cut", false, 201]);
});

test("the forward proxy tunnels, and notes where to", async () => {
  const proxy = await startForwardProxy();
  onTestFinished(proxy.stop);
  const dispatcher = new ProxyAgent({ uri: proxy.url, requestTls: { ca: east.ca } });
  onTestFinished(() => dispatcher.destroy());
  expect(await (await request(`${east.url}/livez`, { dispatcher })).body.text()).toBe("ok");
  expect(proxy.targets).toEqual([new URL(east.url).host]);
});
