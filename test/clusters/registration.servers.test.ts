import { createServer } from "node:https";
import { expect, inject, onTestFinished, test } from "vitest";
import {
  createServiceAccountKubeconfig,
  issueClientCertificate,
  kubeconfigFor,
  readSecret,
} from "../../sandbox/kubernetes.ts";
import { createNamespace } from "../../sandbox/kubernetes.ts";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";
import { createLoopbackTls } from "../../sandbox/system/tls.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { startForwardProxy } from "../support/forward-proxy.ts";
import { addSite, classBody, ids, SECRET_RULES } from "../support/sites.ts";
import { startWorld, useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const [east, west] = inject("clusters");
const world = useWorld({ env: { FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "1" } });
const newId = () => ids.cluster(world.group, unique("cluster"));
const body = (properties: object) => ({ location: "westeurope", properties });
const propertiesOf = async (id: string) => (await world.api.get(id)).properties;

test("a cluster shows its version and connectivity, and never its kubeconfig", async () => {
  const { clusterId, kubeconfig } = await addSite(world, east);
  const properties = await propertiesOf(clusterId);
  expect(properties).toMatchObject({
    connectivityStatus: "Connected",
    kubernetesVersion: expect.stringMatching(/^1\.\d+\.\d+/),
  });
  expect(Date.parse(properties.credentialExpiresOn)).toBeGreaterThan(Date.now());
  expect(properties).not.toHaveProperty("kubeconfig");
  const token = /token: (\S+)/.exec(kubeconfig)![1];
  for (const text of [world.log(), world.storedText(), ...world.api.replies])
    expect(text).not.toContain(token.slice(-40));
});

test("a client certificate works, and one that has expired says so", async () => {
  const withCertificate = (expiresOn: Date) =>
    body({ kubeconfig: kubeconfigFor(east, issueClientCertificate(east, { user: "ops", expiresOn })) });
  const id = await world.api.put(newId(), withCertificate(new Date(Date.now() + 86_400_000)));
  expect((await world.api.attempt("PUT", id, withCertificate(new Date(Date.now() - 1000)))).error.code).toBe(
    "ClusterAuthenticationFailed",
  );
  expect((await propertiesOf(id)).connectivityStatus).toBe("Expired");
});

test("a wrong token, a wrong CA and a redirect each fail with their cause", async () => {
  const server = createServer(inject("tls"), (_, response) =>
    response.writeHead(302, { location: `${east.url}/version` }).end(),
  );
  const redirector = await listenOnLoopback(server, "https");
  onTestFinished(redirector.stop);
  for (const [code, kubeconfig] of [
    ["ClusterAuthenticationFailed", kubeconfigFor(east, "wrong")],
    ["ClusterTlsFailed", kubeconfigFor({ ...east, ca: createLoopbackTls().ca }, east.adminToken)],
    ["ClusterRedirected", kubeconfigFor({ name: "x", url: redirector.url, ca: inject("tls").ca }, "token")],
  ]) {
    const id = newId();
    expect((await world.api.attempt("PUT", id, body({ kubeconfig }))).error.code).toBe(code);
    expect(await propertiesOf(id)).toMatchObject({
      provisioningState: "Failed",
      connectivityStatus: "Offline",
      lastError: { code },
    });
  }
});

test("an unreachable cluster fails after the operation timeout, and the sweep sees it return", async () => {
  const own = await startWorld({ env: { FLEETSYNC_OPERATION_TIMEOUT_SECONDS: "1", FLEETSYNC_SWEEP_SECONDS: "0.5" } });
  const proxy = await startClusterProxy(east, inject("tls"));
  onTestFinished(proxy.stop);
  proxy.refuse();
  const id = ids.cluster(own.group, "edge");
  expect(
    (await own.api.attempt("PUT", id, body({ kubeconfig: kubeconfigFor(proxy.cluster, east.adminToken) }))).error.code,
  ).toBe("ClusterUnreachable");
  expect(proxy.requests.length).toBeGreaterThan(1);
  proxy.restore();
  await expect
    .poll(async () => (await own.api.get(id)).properties)
    .toMatchObject({ provisioningState: "Succeeded", connectivityStatus: "Connected" });
});

test("proxyUrl is used, and cannot be changed without sending the kubeconfig again", async () => {
  const proxy = await startForwardProxy();
  onTestFinished(proxy.stop);
  const { clusterId, kubeconfig } = await addSite(world, east);
  const refused = await world.api.call("PATCH", clusterId, { properties: { proxyUrl: proxy.url } });
  expect(refused).toMatchObject({ status: 400, body: { error: { target: "properties.kubeconfig" } } });
  await world.api.patch(clusterId, { properties: { proxyUrl: proxy.url, kubeconfig } });
  expect(proxy.targets).toContain(new URL(east.url).host);

  await world.api.put(clusterId, body({ distribution: "k3s" }));
  expect(await propertiesOf(clusterId)).toMatchObject({ proxyUrl: proxy.url, connectivityStatus: "Connected" });
  expect((await world.api.call("PUT", clusterId, body({ proxyUrl: null }))).status).toBe(400);
});

test.each(["kubeconfig", "kubeconfigSecretUri"])("a changed %s re-drives the cluster's syncs", async (field) => {
  const site = await addSite(world, east);
  const stored = world.vault.setSecret(unique("kubeconfig"), site.kubeconfig).name;
  if (field !== "kubeconfig")
    await world.api.patch(site.clusterId, { properties: { [field]: `${world.vault.url}/secrets/${stored}` } });
  const sync = await site.sync({ mapping: { key: world.vault.setSecret(unique("db"), "value").name } });

  // The cluster is rebuilt elsewhere, with nothing in it.
  const namespace = await createNamespace(west, site.namespace);
  const kubeconfig = await createServiceAccountKubeconfig(west, { namespace, name: "fleetsync", rules: SECRET_RULES });
  await (field === "kubeconfig"
    ? world.api.patch(site.clusterId, { properties: { kubeconfig } })
    : world.rotate(stored, kubeconfig));
  await expect.poll(async () => (await readSecret(west, namespace, sync.name))?.data.key.toString()).toBe("value");
});

test("a reference with a doubled or a final slash holds its target like any other", async () => {
  const site = await addSite(world, east);
  const properties = { hostResourceId: `/${site.clusterId}/`, namespace: site.namespace };
  const location = await world.api.put(ids.location(world.group, unique("loose")), {
    location: "westeurope",
    properties,
  });
  const extendedLocation = { type: "CustomLocation", name: `${location}/` };
  const user = await world.api.put(ids.providerClass(world.group, unique("loose")), {
    ...classBody(world, []),
    extendedLocation,
  });
  expect((await world.api.call("DELETE", location)).body.error.message).toContain(user);
  expect((await world.api.call("DELETE", site.clusterId)).body.error.message).toContain(location);
});
