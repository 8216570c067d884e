import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { decodeJwt } from "jose";
import { expect, inject, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { createNamespace, createServiceAccount, readSecret, type PolicyRule } from "../../sandbox/kubernetes.ts";
import { ensureTools } from "../../sandbox/tools/index.ts";
import { runDoctor } from "../azure/run-doctor.ts";
import { startAksFront } from "../support/aks-front.ts";
import { useAksWorld } from "../support/aks-world.ts";
import { accessOf, aksId } from "../support/aks.ts";
import { FLUX_RULES, fluxId, fluxObjects, GIT, installFlux } from "../support/flux.ts";
import { addSite, ids, prepareSync, SECRET_RULES } from "../support/sites.ts";
import { unique, VAULT } from "../support/world.ts";

const [east, west] = inject("clusters");
const bed = useAksWorld();
const { world } = bed;
const MINT = { apiGroups: [""], resources: ["serviceaccounts/token"], verbs: ["create"], resourceNames: ["viewer"] };

async function openAks({ entra = true, rules = [...SECRET_RULES, MINT] as PolicyRule[] } = {}) {
  const namespace = await createNamespace(east);
  const actsAs = await createServiceAccount(east, { namespace, name: "fleetsync", rules });
  const apiServer = await startAksFront(east, { tls: inject("tls"), entra: world.entra, actsAs });
  onTestFinished(apiServer.stop);
  const cluster = bed.aks.addCluster(aksId(world.group, unique("aks")), { apiServer, entra });
  const properties = { allowedVaults: [{ name: VAULT }], userServiceAccount: { namespace, name: "viewer" } };
  const id = await world.api.put(accessOf(cluster.id), { properties });
  return { id, cluster, namespace };
}

async function syncTo({ cluster, namespace }: Awaited<ReturnType<typeof openAks>>) {
  const properties = { hostResourceId: cluster.id, namespace };
  const location = await world.api.put(ids.location(world.group, namespace), { location: "westeurope", properties });
  const secret = unique("db");
  world.vault.setSecret(secret, "first");
  const { id, name, body } = await prepareSync(world, location, { mapping: { password: secret } });
  const value = async () => (await readSecret(east, namespace, name))?.data.password.toString();
  return { secret, value, operation: await world.api.attempt("PUT", id, body) };
}

test("a secret reaches an opened AKS cluster, and rotates there, with the service's identity", async () => {
  const opened = await openAks();
  expect((await world.api.get(opened.id)).properties.connectivityStatus).toBe("Connected");
  const { secret, value } = await syncTo(opened);
  expect(await value()).toBe("first");
  await world.rotate(secret, "second");
  await expect.poll(value).toBe("second");
  expect((await world.api.call("DELETE", opened.id)).status).toBe(409);
});

test("a Flux configuration on an opened AKS cluster is written there, and removed", async () => {
  await installFlux(east);
  const { cluster, namespace } = await openAks({ rules: FLUX_RULES });
  const properties = { namespace, gitRepository: GIT, kustomizations: { apps: {} } };
  const id = await world.api.put(fluxId(cluster.id, "shop"), { properties });
  expect(await fluxObjects(east, namespace).names()).toEqual(["GitRepository/shop", "Kustomization/shop-apps"]);
  await world.api.delete(id);
  expect(await fluxObjects(east, namespace).names()).toEqual([]);
});

test("without Entra integration delivery is refused, and the administrator's credential is never asked for", async () => {
  const opened = await openAks({ entra: false });
  expect((await syncTo(opened)).operation.error.message).toContain("no Entra integration");
  expect(bed.aks.requests.filter(({ cluster, method }) => cluster === opened.cluster && method !== "GET")).toEqual([]);
});

test("doctor warns of a cluster that can be upgraded and not delivered to", async () => {
  const { cluster } = await openAks({ entra: false });
  expect((await runDoctor(world)).named(`cluster ${cluster.id.split("/").at(-1)}`)).toMatchObject({
    status: "warning",
    message: expect.stringContaining("no Entra integration"),
  });
});

test("a cluster that Azure does not know cannot be opened", async () => {
  const operation = await world.api.attempt("PUT", accessOf(aksId(world.group, "none")), {});
  expect(operation).toMatchObject({ status: "Failed", error: { code: "AksClusterNotFound" } });
});

test("minted kubeconfigs work in kubectl, as the user's account and for an hour", async () => {
  const [{ kubectl }, scratch] = await Promise.all([ensureTools(["kubectl"]), createScratchDirectory("kubeconfigs")]);
  onTestFinished(scratch.remove);
  const [opened, site, fleet] = await Promise.all([openAks(), addSite(world, west, { rules: [MINT] }), bed.addFleet()]);
  await createServiceAccount(east, { namespace: opened.namespace, name: "viewer", rules: SECRET_RULES });
  await createServiceAccount(west, { namespace: site.namespace, name: "viewer", rules: SECRET_RULES });
  const mint = (id: string) =>
    world.api.call("POST", `${id}/listClusterUserCredential`, { authenticationMethod: "Token", clientProxy: false });
  expect((await mint(site.clusterId)).body.error.code).toBe("UserServiceAccountMissing");
  const userServiceAccount = { namespace: site.namespace, name: "viewer" };
  await world.api.patch(site.clusterId, { properties: { userServiceAccount } });
  await fleet.join("aks", opened.cluster.id);
  await fleet.join("no", site.clusterId);
  await fleet.addAks("closed", { open: false });

  const { kubeconfigs, omitted } = (await world.api.call("POST", `${fleet.id}/listCredentials`)).body;
  expect(omitted).toMatchObject([{ target: "closed", code: "ClusterNotRegistered" }]);
  expect(kubeconfigs.map(({ name }: any) => name)).toEqual(["aks", "no"]);
  const singles = await Promise.all([opened.id, site.clusterId].map(mint));
  for (const [index, { value }] of [...kubeconfigs, ...singles.map(({ body }) => body.kubeconfigs[0])].entries()) {
    const [file, text] = [join(scratch.path, "config"), Buffer.from(value, "base64").toString()];
    await writeFile(file, text);
    const args = ["--kubeconfig", file, "--cache-dir", scratch.path, "auth", "whoami"];
    const { stdout } = await promisify(execFile)(kubectl, args);
    expect(stdout).toContain(`system:serviceaccount:${[opened, site][index % 2].namespace}:viewer`);
    const { token } = parse(text).users[0].user;
    expect(decodeJwt(token).exp! - decodeJwt(token).iat!).toBe(3600);
    expect(world.storedText() + world.log()).not.toContain(token);
  }
});
