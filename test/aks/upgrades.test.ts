import { ContainerServiceClient } from "@azure/arm-containerservice";
import { expect, test } from "vitest";
import { NEW_IMAGE, OLD_IMAGE, type ClusterOptions } from "../../sandbox/stand-ins/aks-cluster.ts";
import { useAksWorld } from "../support/aks-world.ts";
import { aksId, FULL, TARGET } from "../support/aks.ts";

const bed = useAksWorld();
const LINUX = "AKSAzureLinux-V2gen2-202501.05.0";
const NEWER_IMAGE = NEW_IMAGE.replace("202502", "202503");
const imagesOnly = (nodeImageSelection?: object) => ({ upgrade: { type: "NodeImageOnly" }, nodeImageSelection });
const custom = (version: string) => imagesOnly({ type: "Custom", customNodeImageVersions: [{ version }] });
const fullWith = (version: string) => ({ ...custom(version), upgrade: FULL.upgrade });
const MISTYPED = NEW_IMAGE.replace("AKS", "ASK");

async function prepare(options: ClusterOptions, managedClusterUpdate: object = FULL) {
  const fleet = await bed.addFleet();
  const cluster = await fleet.addAks("a", options);
  const run = await fleet.createRun({ managedClusterUpdate });
  async function ended() {
    await expect.poll(run.state).toMatch(/Completed|Skipped|Failed/);
    return run.member("a");
  }
  return { cluster, run, ended, upgrade: () => run.post("start").then(ended) };
}

test("the official AKS client can read, upgrade and be refused by the stand-in", async () => {
  const { world, aks } = bed;
  const cluster = aks.addCluster(aksId(world.group, "sdk"));
  const token = await world.entra.issueToken({ aud: aks.url });
  const credential = { getToken: async () => ({ token, expiresOnTimestamp: Date.now() + 3_600_000 }) };
  const client = new ContainerServiceClient(credential, world.subscription.split("/")[2], { endpoint: aks.url });
  const [names, quickly] = [["main", "sdk"] as const, { updateIntervalInMs: 10 }];
  const read = await client.managedClusters.get(...names);
  const to = (kubernetesVersion: string) =>
    client.managedClusters.createOrUpdate(...names, { ...read, kubernetesVersion }, quickly).pollUntilDone();
  await expect(to("1.40.0")).rejects.toMatchObject({ statusCode: 400 });
  expect(await to(TARGET)).toMatchObject({ currentKubernetesVersion: TARGET, provisioningState: "Succeeded" });
  expect((await client.agentPools.getUpgradeProfile(...names, "system")).latestNodeImageVersion).toBe(NEW_IMAGE);
  await client.agentPools.upgradeNodeImageVersion(...names, "system", quickly).pollUntilDone();
  expect((await client.agentPools.get(...names, "system")).nodeImageVersion).toBe(NEW_IMAGE);
  const { kubeconfigs } = await client.managedClusters.listClusterUserCredentials(...names);
  expect(Buffer.from(kubeconfigs![0].value!).toString()).toContain("kubelogin");
  cluster.options.failWith = "A pod cannot be evicted.";
  await expect(to("1.33.3")).rejects.toThrow("cannot be evicted");
});

test("Full changes versions and images, and no other setting", async () => {
  const { cluster, upgrade } = await prepare({ pools: { system: OLD_IMAGE, user: OLD_IMAGE } });
  cluster.body.properties.settingOfTheFuture = { kept: [1, null] };
  const settings = () =>
    JSON.parse(JSON.stringify(cluster.body, (key, value) => (/Version$|^eTag$/.test(key) ? undefined : value)));
  const before = settings();
  expect((await upgrade()).status.state).toBe("Completed");
  const upgraded = { currentOrchestratorVersion: TARGET, nodeImageVersion: NEW_IMAGE };
  expect(cluster.body.properties).toMatchObject({ kubernetesVersion: TARGET, agentPoolProfiles: [upgraded, upgraded] });
  expect(settings()).toEqual(before);
});

test.each<[string, ClusterOptions, object, string, string, (string | undefined)[]]>([
  ["at the target", { version: TARGET, pools: { p: NEW_IMAGE } }, FULL, "Skipped", "nothing to do", []],
  ["past the target", { version: "1.34.1" }, FULL, "Skipped", "newer than the target", []],
  ["at the version with an old image", { version: TARGET }, FULL, "Completed", TARGET, ["system"]],
  ["with one old pool", { pools: { a: NEW_IMAGE, b: OLD_IMAGE } }, imagesOnly(), "Completed", "target", ["b"]],
  ["with two families", { pools: { a: LINUX, b: OLD_IMAGE } }, custom(NEW_IMAGE), "Completed", "target", ["b"]],
  ["whose region lacks the image", {}, custom(NEWER_IMAGE), "Failed", `offers only '${NEW_IMAGE}'`, []],
  ["of no listed family", {}, custom(MISTYPED), "Failed", "no image of that family", []],
  ["of no listed family, under Full", {}, fullWith(MISTYPED), "Failed", "no image of that family", []],
  [
    "with one pool of no listed family",
    { pools: { a: OLD_IMAGE, b: LINUX } },
    fullWith(NEW_IMAGE),
    "Failed",
    "pool 'b'",
    [],
  ],
  ["that is stopped", { stopped: true }, FULL, "Failed", "is stopped", []],
  ["two minors behind", { version: "1.31.1" }, FULL, "Failed", "is not allowed", []],
  ["without Entra integration", { entra: false }, FULL, "Completed", TARGET, [undefined]],
])("a cluster %s", async (_, options, update, state, words, upgradedPools) => {
  const { cluster, upgrade } = await prepare(options, update);
  expect(await upgrade()).toMatchObject({ status: { state }, message: expect.stringContaining(words) });
  expect(cluster.upgrades.map(({ pool }) => pool)).toEqual(upgradedPools);
});

test("Consistent fixes the image at the start, and fails a member whose region has moved on", async () => {
  const fleet = await bed.addFleet();
  const behind = await fleet.addAks("a");
  const ahead = await fleet.addAks("b", { location: "eastus", offers: [NEWER_IMAGE] });
  const run = await fleet.startRun({ managedClusterUpdate: imagesOnly({ type: "Consistent" }) });
  await expect.poll(run.state).toBe("Failed");
  expect((await run.status()).nodeImageSelection.selectedNodeImageVersions).toEqual([{ version: NEW_IMAGE }]);
  expect((await run.member("b")).status.error.code).toBe("NodeImageNotOffered");
  expect([behind, ahead].map(({ pools }) => pools[0].nodeImageVersion)).toEqual([NEW_IMAGE, OLD_IMAGE]);
});

test("a throttled write waits as long as it is told", async () => {
  const { cluster, upgrade } = await prepare({});
  bed.aks.inject({ cluster, method: "PUT", status: 429, retryAfterSeconds: 1, times: 1 });
  expect((await upgrade()).status.state).toBe("Completed");
  const [refused, accepted] = bed.aks.requests.filter((each) => each.cluster === cluster && each.method === "PUT");
  expect(accepted.atMs - refused.atMs).toBeGreaterThanOrEqual(1000);
});

test("a change that someone makes between the read and the write is kept", async () => {
  const { cluster, run, ended } = await prepare({});
  const hold = bed.aks.holdNext({ cluster, method: "PUT" });
  await Promise.all([run.post("start"), hold.reached]);
  Object.assign(cluster.body, { eTag: "theirs", tags: { team: "other" } });
  hold.release();
  expect((await ended()).status.state).toBe("Completed");
  expect(cluster.body.tags).toEqual({ team: "other" });
});

test("a kill before the answer to the PUT sends no second one", async () => {
  const { cluster, run, ended } = await prepare({ slow: true });
  const since = bed.aks.requests.length;
  const seen = () => bed.aks.requests.slice(since).filter((each) => each.cluster === cluster);
  const hold = bed.aks.holdNext({ cluster, method: "PUT" }, { after: true });
  await Promise.all([run.post("start"), hold.reached]);
  await bed.world.restart({ FLEETSYNC_SWEEP_SECONDS: "1" });
  await expect.poll(async () => (await run.member("a")).message).toContain("is upgrading");
  cluster.finish();
  expect((await ended()).status.state).toBe("Completed");
  expect(seen().filter((each) => each.method === "PUT")).toHaveLength(1);
});
