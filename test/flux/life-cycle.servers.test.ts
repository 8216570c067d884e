import { SourceControlConfigurationClient } from "@azure/arm-kubernetesconfiguration";
import { describe, expect, inject, test } from "vitest";
import { kubeRequest } from "../../sandbox/kubernetes.ts";
import { addFluxSite, base64, fluxId, fluxObjects, GIT, REVISION, runFlux } from "../support/flux.ts";
import { ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const [east] = inject("clusters");
const tls = inject("tls");

describe.each(["sqlite", "azure"] as const)("the official client on the %s backend", (backend) => {
  const world = useWorld({ backend, args: ["--tls-cert", tls.certFile, "--tls-key", tls.keyFile] });

  test("creates, reads, lists, updates and deletes a configuration, and flux shows its objects", async () => {
    const site = await addFluxSite(world, east, { clusterWide: true });
    const credential = {
      getToken: async () => ({ token: world.api.token, expiresOnTimestamp: Date.now() + 3600_000 }),
    };
    const client = new SourceControlConfigurationClient(credential, world.subscription.split("/")[2], {
      endpoint: world.api.url,
    });
    const { fluxConfigurations: configurations } = client;
    const cluster = ["main", "Microsoft.Kubernetes", "connectedClusters", site.clusterId.split("/").at(-1)!] as const;
    const polling = { updateIntervalInMs: 20 };
    const namespace = unique("made");
    const objects = fluxObjects(east, namespace);

    const properties = {
      namespace,
      gitRepository: GIT,
      kustomizations: { infra: { prune: true }, apps: { dependsOn: ["infra"] } },
    };
    const created = await configurations.beginCreateOrUpdateAndWait(...cluster, "shop", properties, polling);
    expect(created).toMatchObject({ provisioningState: "Succeeded", complianceState: "Pending", scope: "cluster" });
    await expect.poll(() => world.api.events(site.id("shop"))).toHaveLength(1);
    const [{ data }] = await world.api.events(site.id("shop"));
    expect(await client.fluxConfigOperationStatus.get(...cluster, "shop", data.operationId)).toMatchObject({
      status: "Succeeded",
    });

    await objects.reportAll();
    await expect
      .poll(() => configurations.get(...cluster, "shop"))
      .toMatchObject({ complianceState: "Compliant", sourceSyncedCommitId: REVISION });
    const printed = await runFlux(east, "get", "all", "--namespace", namespace);
    for (const row of ["gitrepository/shop", "kustomization/shop-infra", "kustomization/shop-apps"]) {
      expect(printed).toMatch(new RegExp(`${row}\\s+main@sha1:a+\\s+False\\s+True`));
    }

    const patch = { suspend: true, kustomizations: { apps: null } };
    const updated = await configurations.beginUpdateAndWait(...cluster, "shop", patch, polling);
    expect(updated).toMatchObject({
      complianceState: "Suspended",
      kustomizations: { infra: { name: "infra", prune: true } },
    });
    expect(await objects.names()).toEqual(["GitRepository/shop", "Kustomization/shop-infra"]);
    expect((await objects.get("GitRepository", "shop")).spec.suspend).toBe(true);
    expect((await objects.get("Kustomization", "shop-infra")).spec.suspend).toBe(true);
    expect(
      (
        await configurations
          .list(...cluster)
          .byPage()
          .next()
      ).value,
    ).toMatchObject([{ name: "shop" }]);

    await configurations.beginDeleteAndWait(...cluster, "shop", { ...polling, forceDelete: backend === "azure" });
    await expect(configurations.get(...cluster, "shop")).rejects.toMatchObject({ statusCode: 404 });
    expect(await objects.names()).toEqual([]);
    expect((await kubeRequest<any>(east, "GET", `/api/v1/namespaces/${namespace}`)).body.status.phase).toBe("Active");
  });
});

describe("an update", () => {
  const world = useWorld();
  const { url } = GIT;

  test("that adds a kustomization leaves the source and its credential alone, and no reply reveals that", async () => {
    const site = await addFluxSite(world, east);
    const password = unique("hunter2");
    const id = await site.put("shop", {
      gitRepository: { url, httpsUser: "deploy" },
      configurationProtectedSettings: { httpsKey: base64(password) },
      kustomizations: { infra: {} },
    });
    const untouched = () => Promise.all([site.get("GitRepository", "shop"), site.get("Secret", "shop-auth")]);
    const before = await untouched();

    await world.api.patch(id, { properties: { kustomizations: { apps: { path: "./apps" } } } });
    await world.api.put(id, await world.api.get(id));
    expect(await site.names()).toEqual([
      "GitRepository/shop",
      "Kustomization/shop-apps",
      "Kustomization/shop-infra",
      "Secret/shop-auth",
    ]);
    expect(await untouched()).toEqual(before);
    expect(await site.secret("shop-auth")).toEqual({ username: "deploy", password });
    const everything = [
      ...world.api.replies,
      JSON.stringify(await world.api.events()),
      world.log(),
      world.storedText(),
    ].join();
    for (const form of [password, base64(password)]) expect(everything).not.toContain(form);
  });

  test("writes every field of a kustomization, and removes those that it leaves out but none that others set", async () => {
    const site = await addFluxSite(world, east);
    const substituteFrom = [{ kind: "Secret", name: "shop-protected-parameters", optional: false }];
    const apps = {
      path: "./apps",
      dependsOn: ["infra"],
      prune: true,
      force: true,
      wait: false,
      postBuild: { substitute: { a: "1", b: "2" }, substituteFrom },
    };
    const timings = { syncIntervalInSeconds: 7200, timeoutInSeconds: 90, retryIntervalInSeconds: 30 };
    await site.put("shop", {
      kustomizations: { infra: {}, apps: { ...apps, ...timings } },
      configurationProtectedSettings: { token: base64("t0ken") },
    });
    const sourceRef = { kind: "GitRepository", name: "shop" };
    const before = await site.patch("Kustomization", "shop-apps", { spec: { decryption: { provider: "sops" } } });
    const common = { sourceRef, decryption: { provider: "sops" } };
    expect(before.spec).toEqual({
      ...apps,
      ...common,
      dependsOn: [{ name: "shop-infra" }],
      interval: "7200s",
      timeout: "90s",
      retryInterval: "30s",
    });
    expect(await site.secret("shop-protected-parameters")).toEqual({ token: "t0ken" });
    await site.create("Kustomization", {
      metadata: { name: "shop-other" },
      spec: { sourceRef, interval: "1m", prune: false },
    });

    await site.put("shop", {
      kustomizations: { apps: { postBuild: { substitute: { b: "2" } } } },
      configurationProtectedSettings: {},
    });
    const after = await site.get("Kustomization", "shop-apps");
    expect(after.metadata.uid).toBe(before.metadata.uid);
    expect(after.spec).toEqual({
      ...common,
      interval: "600s",
      timeout: "600s",
      prune: false,
      force: false,
      wait: true,
      postBuild: { substitute: { b: "2" } },
    });
    expect(await site.names()).toEqual(["GitRepository/shop", "Kustomization/shop-apps", "Kustomization/shop-other"]);
  });

  test("to another kind of source repoints the kustomizations and removes the former source", async () => {
    const site = await addFluxSite(world, east);
    const id = await site.put("shop", { kustomizations: { apps: {} } });
    await world.api.patch(id, {
      properties: { sourceKind: "OCIRepository", ociRepository: { url: "oci://registry.example.test/shop" } },
    });
    expect(await site.names()).toEqual(["Kustomization/shop-apps", "OCIRepository/shop"]);
    expect((await site.get("Kustomization", "shop-apps")).spec.sourceRef.kind).toBe("OCIRepository");
  });

  test("of a credential asks Flux to fetch again", async () => {
    const site = await addFluxSite(world, east);
    const id = await site.put("shop", {
      gitRepository: { url, httpsUser: "a" },
      configurationProtectedSettings: { httpsKey: base64("old") },
    });
    await world.api.patch(id, { properties: { configurationProtectedSettings: { httpsKey: base64("new") } } });
    expect(await site.secret("shop-auth")).toEqual({ username: "a", password: "new" });
    expect((await site.get("GitRepository", "shop")).metadata.annotations).toHaveProperty([
      "reconcile.fluxcd.io/requestedAt",
    ]);
  });

  test("is shown by whatIf, which changes nothing", async () => {
    const site = await addFluxSite(world, east, { clusterWide: true });
    const whatIf = async (body: object) =>
      (await world.api.call("POST", `${site.id("shop")}/whatIf`, body)).body.changes;
    const target = (kind: string, name: string) => `${kind} ${site.namespace}/${name}`;
    const namespace = unique("absent");
    expect(await whatIf(site.body({ namespace }))).toEqual([
      { target: `Namespace ${namespace}`, action: "Create" },
      { target: `GitRepository ${namespace}/shop`, action: "Create" },
    ]);
    expect((await kubeRequest(east, "GET", `/api/v1/namespaces/${namespace}`)).status).toBe(404);

    const kustomizations = { same: {}, edited: {}, dropped: {} };
    await site.put("shop", { kustomizations });
    expect(await whatIf(site.body({ kustomizations }))).toEqual([]);
    const spec = { sourceRef: { kind: "GitRepository", name: "x" }, interval: "1m", prune: false };
    await site.create("Kustomization", { metadata: { name: "shop-foreign" }, spec });
    const before = await site.list("Kustomization");
    const changes = await whatIf(
      site.body({
        adopt: true,
        kustomizations: { same: {}, edited: { prune: true }, foreign: {} },
        configurationProtectedSettings: { token: base64("value") },
      }),
    );
    expect(changes).toEqual([
      { target: target("Secret", "shop-protected-parameters"), action: "Create", keys: ["token"] },
      { target: target("Kustomization", "shop-edited"), action: "Change" },
      { target: target("Kustomization", "shop-foreign"), action: "Adopt" },
      { target: target("Kustomization", "shop-dropped"), action: "Remove" },
    ]);
    expect(await site.list("Kustomization")).toEqual(before);
    expect(await site.list("Secret")).toEqual([]);
  });

  test("needs its cluster, which cannot be deleted from under it", async () => {
    const site = await addFluxSite(world, east);
    const orphan = await world.api.call("PUT", fluxId(ids.cluster(world.group, "absent"), "shop"), site.body());
    expect([orphan.status, orphan.body.error.code]).toEqual([404, "ParentResourceNotFound"]);
    expect((await world.api.call("PUT", fluxId(site.locationId, "shop"), site.body())).status).toBe(404);
    const id = await site.put("shop");
    const refusal = await world.api.call("DELETE", site.clusterId);
    expect([refusal.status, refusal.body.error.message]).toEqual([409, expect.stringContaining(id)]);
  });
});
