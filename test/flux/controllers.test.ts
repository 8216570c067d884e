import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { kubeRequest, startKubernetes, type Cluster } from "../../sandbox/kubernetes.ts";
import { startFluxControllers, startGitServer } from "../support/flux-controllers.ts";
import { addFluxSite, base64, installFlux } from "../support/flux.ts";
import { useWorld } from "../support/use-world.ts";

const folder = process.env.FLUX_CONTROLLERS_DIR;
if (!folder) {
  console.warn(
    "Skipped Flux's real controllers: set FLUX_CONTROLLERS_DIR to a folder with source-controller and kustomize-controller.",
  );
}

const configMap = (namespace: string, name: string, value: string) =>
  JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data: { value } });

describe.skipIf(!folder)("with Flux's real controllers (optional)", { timeout: 300_000 }, () => {
  const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
  let cluster: Cluster;

  beforeAll(async () => {
    const kubernetes = await startKubernetes(["reconciled"]);
    [cluster] = kubernetes.clusters;
    await installFlux(cluster);
    const controllers = await startFluxControllers(cluster, folder!);
    return () => controllers.stop().then(kubernetes.stop);
  });

  const valueOf = async (namespace: string, name: string) =>
    (await kubeRequest<any>(cluster, "GET", `/api/v1/namespaces/${namespace}/configmaps/${name}`)).body.data?.value;

  async function prepare() {
    const git = await startGitServer("deploy", "password");
    onTestFinished(git.stop);
    const gitRepository = {
      url: git.url,
      httpsUser: "deploy",
      repositoryRef: { branch: "main" },
      syncIntervalInSeconds: 1,
    };
    const source = {
      gitRepository,
      configurationProtectedSettings: { httpsKey: base64("password"), size: base64("large") },
    };
    return { git, source, site: await addFluxSite(world, cluster) };
  }

  test("a commit is applied, a broken one shows as Non-Compliant, and a delete prunes", async () => {
    const { git, source, site } = await prepare();
    const { namespace } = site;
    const first = git.commit({
      "infra/a.yaml": configMap(namespace, "infra", "one"),
      "apps/a.yaml": configMap(namespace, "apps", "${region}-${size}"),
    });
    const postBuild = {
      substitute: { region: "eu" },
      substituteFrom: [{ kind: "Secret", name: "shop-protected-parameters" }],
    };
    const kustomizations = {
      infra: { path: "./infra", prune: true },
      apps: { path: "./apps", prune: true, dependsOn: ["infra"], postBuild },
    };
    const id = await site.put("shop", { ...source, scope: "namespace", kustomizations, waitForReconciliation: true });
    expect([await valueOf(namespace, "infra"), await valueOf(namespace, "apps")]).toEqual(["one", "eu-large"]);
    expect(await site.shown("shop")).toMatchObject({
      complianceState: "Compliant",
      sourceSyncedCommitId: `main@sha1:${first}`,
    });

    git.commit({ "infra/a.yaml": "kind: [" });
    await expect.poll(() => site.shown("shop")).toMatchObject({ complianceState: "Non-Compliant" });
    expect(await valueOf(namespace, "infra")).toBe("one");
    const mended = git.commit({ "infra/a.yaml": configMap(namespace, "infra", "two") });
    await expect
      .poll(() => site.shown("shop"))
      .toMatchObject({ complianceState: "Compliant", sourceSyncedCommitId: `main@sha1:${mended}` });
    expect(await valueOf(namespace, "infra")).toBe("two");

    await world.api.delete(id);
    expect([await valueOf(namespace, "infra"), await valueOf(namespace, "apps")]).toEqual([undefined, undefined]);
    expect(await site.names()).toEqual([]);
  });

  test("in namespace scope a manifest for another namespace is refused", async () => {
    const { git, source, site } = await prepare();
    git.commit({ "a.yaml": configMap("default", "outside", "one") });
    await site.put("shop", { ...source, scope: "namespace", kustomizations: { apps: {} } });
    const refused = {
      complianceState: "Non-Compliant",
      statusConditions: expect.arrayContaining([
        expect.objectContaining({ message: expect.stringContaining("forbidden") }),
      ]),
    };
    await expect.poll(async () => (await site.shown("shop")).statuses[1]).toMatchObject(refused);
    expect(await valueOf("default", "outside")).toBeUndefined();
  });
});
