// `npx tsx test/dashboard/pictures.ts` renews docs/dashboard.png from the real service, with eight clusters that are
// namespaces of one real API server. Given a folder, it also puts every page there: wide and narrow, light and dark.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createNamespace, createServiceAccountKubeconfig, startKubernetes } from "../../sandbox/kubernetes.ts";
import { ensureTools } from "../../sandbox/tools/index.ts";
import { buildPrivately } from "../support/build.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { FLUX_RULES, fluxId, fluxObjects, GIT, installFlux } from "../support/flux.ts";
import { ids, prepareSync } from "../support/sites.ts";
import { enterTestbed } from "../support/testbed.ts";
import { createWorld, VAULT } from "../support/world.ts";
import { launchChromium } from "./chromium.ts";

const CLUSTERS = ["canary-1", "canary-2", "eu-dublin", "eu-madrid", "eu-oslo", "us-austin", "us-denver", "us-reno"];
const CUT_OFF = "us-denver";
const PAGES = ["", `secrets/${VAULT}/registry-pull`, "deliveries", "rollouts", "clusters", "expiry", "events"];
const [folder] = process.argv.slice(2);
const location = "westeurope";

const tls = await enterTestbed(() => ensureTools(["etcd", "kube-apiserver", "flux"]));
const { built, remove } = await buildPrivately();
const kubernetes = await startKubernetes(["shop"]);
const [server] = kubernetes.clusters;
const proxy = await startClusterProxy(server, tls);
const world = await createWorld({ tls, bin: built.bin });
const browser = await launchChromium();
const { api, group, vault } = world;

async function addCluster(name: string, fleetId: string) {
  const namespace = await createNamespace(server, `shop-${name}`);
  const account = { namespace, name: "fleetsync", rules: FLUX_RULES };
  const kubeconfig = await createServiceAccountKubeconfig(name === CUT_OFF ? proxy.cluster : server, account);
  const id = await api.put(ids.cluster(group, name), {
    location,
    properties: { kubeconfig, allowedVaults: [{ name: VAULT }] },
  });
  const properties = { clusterResourceId: id, group: name.split("-")[0], labels: { site: name } };
  await api.put(`${fleetId}/members/${name}`, { properties });
  const place = await api.put(ids.location(group, name), { location, properties: { hostResourceId: id, namespace } });
  const secrets = ["payments-key", "registry-pull", "smtp-password", ...(name.startsWith("eu") ? ["sepa-token"] : [])];
  for (const secret of secrets) {
    const spec = { name: `${secret}-${name}`, mapping: { value: secret }, properties: { targetName: secret } };
    const sync = await prepareSync(world, place, spec);
    await api.put(sync.id, sync.body);
  }
  if (!name.startsWith("eu")) return;
  await api.put(fluxId(id, "storefront"), { properties: { namespace, gitRepository: GIT } });
  await fluxObjects(server, namespace).reportAll({ revision: "main@sha1:9f2c41d7be0a35c8e6d1f04a7b9e2c53d8a6f170" });
  await api.patch(fluxId(id, "storefront"), { properties: { suspend: false } });
}

/** One rotation waits at a gate, and another has missed a cluster. */
async function stageScene() {
  await installFlux(server);
  for (const name of ["db-password", "registry-pull", "sepa-token", "smtp-password"]) vault.setSecret(name, "first");
  vault.setSecret("payments-key", "first", { expiresOn: new Date(Date.now() + 12.5 * 86_400_000) });
  const fleetId = await api.put(`${group}/providers/Microsoft.ContainerService/fleets/shop`, { location });
  await Promise.all(CLUSTERS.map((name) => addCluster(name, fleetId)));
  const stages = ["canary", "eu", "us"].map((name) => ({ name, groups: [{ name }] }));
  const updateStrategyId = await api.put(`${fleetId}/updateStrategies/rings`, { properties: { strategy: { stages } } });
  const id = await api.put(`${group}/providers/FleetSync.Rollouts/placements/db-password`, {
    location,
    properties: {
      ...{ fleetId, updateStrategyId, approvalBefore: ["us"], namespaces: ["shop"] },
      overrides: CLUSTERS.map((site) => ({ selector: { site }, patch: { namespaces: [`shop-${site}`] } })),
      secret: { vault: VAULT, data: { password: "db-password" } },
    },
  });
  async function reaches(state: string) {
    while ((await api.get(id)).properties.status.state !== state) await sleep(200);
  }
  await reaches("AwaitingApproval");
  await api.call("POST", `${id}/approve`, { stage: "us", revision: 1 });
  await reaches("Completed");
  await world.rotate("db-password", "second");
  await reaches("AwaitingApproval");
  await world.rotate("registry-pull", "second");
  await sleep(3000);
  proxy.refuse();
  await world.rotate("registry-pull", "third");
  await sleep(5000);
}

async function takePictures() {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5 });
  await page.goto(`${api.url}/ui/`);
  await page.getByLabel("Access token").fill(api.token);
  await page.keyboard.press("Enter");
  await page.getByText("1 offline").waitFor();
  await page.screenshot({ path: "docs/dashboard.png", fullPage: true });
  for (const path of folder ? PAGES : []) {
    await page.goto(`${api.url}/ui/#/${path}`);
    await sleep(1000);
    for (const width of [1280, 390]) {
      for (const colorScheme of ["light", "dark"] as const) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        await sleep(200);
        const file = join(folder, `${path.split("/")[0] || "home"}-${width}-${colorScheme}.png`);
        await page.screenshot({ path: file, fullPage: true, scale: "css", clip: { x: 0, y: 0, width, height: 2400 } });
      }
    }
  }
}

try {
  await stageScene();
  await takePictures();
} finally {
  await Promise.all([browser.close(), world.stop(), proxy.stop()]);
  await Promise.all([kubernetes.stop(), remove()]);
}
