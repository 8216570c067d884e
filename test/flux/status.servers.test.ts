import { describe, expect, inject, test } from "vitest";
import { createNamespace } from "../../sandbox/kubernetes.ts";
import { addFluxSite, base64, fluxObjects, REVISION, sources } from "../support/flux.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";

const [east] = inject("clusters");
const NEXT = `v2@sha1:${"b".repeat(40)}`;
const kustomizations = { apps: {} };

describe.concurrent("with a sweep each second", () => {
  const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });

  test("status follows the cluster long after the operation, HelmReleases included", async ({ expect }) => {
    const site = await addFluxSite(world, east, { clusterWide: true });
    await site.put("shop", { kustomizations });
    await site.reportAll();
    await expect
      .poll(() => site.shown("shop"))
      .toMatchObject({
        complianceState: "Compliant",
        sourceSyncedCommitId: REVISION,
        sourceUpdatedAt: "2026-01-02T03:04:05Z",
      });

    const namespace = await createNamespace(east);
    const elsewhere = fluxObjects(east, namespace);
    for (const [name, applier] of [
      ["redis", "shop-apps"],
      ["unrelated", "other"],
    ]) {
      const labels = {
        "kustomize.toolkit.fluxcd.io/name": applier,
        "kustomize.toolkit.fluxcd.io/namespace": site.namespace,
      };
      await elsewhere.create("HelmRelease", {
        metadata: { name, labels },
        spec: { interval: "1m", chartRef: { kind: "OCIRepository", name } },
      });
    }
    await elsewhere.report("HelmRelease", "redis", {
      ready: false,
      message: "upgrade failed",
      status: { failures: 3, upgradeFailures: 2, helmChart: "charts/redis" },
    });
    await expect
      .poll(() => site.shown("shop"))
      .toMatchObject({
        provisioningState: "Succeeded",
        complianceState: "Non-Compliant",
        statuses: [
          { kind: "GitRepository", name: "shop", complianceState: "Compliant", appliedBy: null },
          { kind: "Kustomization", name: "shop-apps", statusConditions: [{ type: "Ready", status: "True" }] },
          {
            ...{ kind: "HelmRelease", name: "redis", namespace, complianceState: "Non-Compliant" },
            appliedBy: { name: "shop-apps", namespace: site.namespace },
            statusConditions: [{ message: "upgrade failed" }],
            helmReleaseProperties: {
              failureCount: 3,
              upgradeFailureCount: 2,
              helmChartRef: { name: "redis", namespace: "charts" },
            },
          },
        ],
      });
    await elsewhere.remove("HelmRelease", "redis");
    await expect.poll(() => site.shown("shop")).toMatchObject({ complianceState: "Compliant" });
  });

  test("a protected value that Flux quotes is in no reply, log or stored row", async ({ expect }) => {
    const site = await addFluxSite(world, east);
    const [signature, token] = [`${unique("sig")}+/=`, unique("token")];
    const sig = `sig=${encodeURIComponent(signature)}`;
    await site.put("shop", {
      ...sources.blob({ sasToken: `sv=1&${sig}` }),
      configurationProtectedSettings: { token: base64(token) },
    });
    await site.report("Bucket", "shop", { ready: false, message: `GET /c?${sig}&sv=1: bad "${token}"` });
    await expect
      .poll(async () => (await site.shown("shop")).statuses[0].statusConditions[0]?.message)
      .toBe('GET /c?sig=[redacted]&sv=1: bad "[redacted]"');
    const everything = [...world.api.replies, world.log(), world.storedText()].join();
    for (const value of [signature.slice(0, -3), token]) expect(everything).not.toContain(value);
  });

  test.for(["replaced", "cleared"])("a quoted credential stays hidden once it is %s", async (how, { expect }) => {
    const site = await addFluxSite(world, east);
    const token = unique("token");
    const using = (key: string) => ({ ...sources.git({ httpsUser: "me" }, { httpsKey: base64(key) }), kustomizations });
    const messages = async () =>
      (await site.shown("shop")).statuses.map(
        (each: { statusConditions: { message: string }[] }) => each.statusConditions[0]?.message,
      );
    const id = await site.put("shop", using(token));
    await site.report("GitRepository", "shop", { ready: false, message: `bad ${token}` });
    await site.report("Kustomization", "shop-apps", { ready: false, message: "no source" });
    await expect.poll(messages).toEqual(["bad [redacted]", "no source"]);

    const cleared = { gitRepository: { httpsUser: null }, configurationProtectedSettings: { httpsKey: null } };
    if (how === "replaced") await site.put("shop", using(unique("next")));
    else expect((await world.api.attempt("PATCH", id, { properties: cleared })).status).toBe("Succeeded");
    expect(await messages()).toEqual([expect.stringContaining("withheld"), "no source"]);
    await site.report("Kustomization", "shop-apps", { ready: false, message: "still none" });
    await expect.poll(messages).toEqual([expect.stringContaining("withheld"), "still none"]);
    await site.report("GitRepository", "shop", { ready: false, message: "timed out" });
    await expect.poll(messages).toEqual(["timed out", "still none"]);
    expect([...world.api.replies, world.log(), world.storedText()].join()).not.toContain(token);
  });

  test("a wait that runs out fails the operation with Flux's reason, and recovers unaided", async ({ expect }) => {
    const site = await addFluxSite(world, east);
    await site.put("shop", { kustomizations });
    await site.report("GitRepository", "shop");
    await site.report("Kustomization", "shop-apps", { ready: false, message: "no such kind" });
    const body = site.body({ kustomizations, waitForReconciliation: true, reconciliationWaitDuration: "PT1S" });
    const error = { code: "ReconciliationFailed", message: expect.stringMatching(/shop-apps.*no such kind/) };
    expect(await world.api.attempt("PUT", site.id("shop"), body)).toMatchObject({ status: "Failed", error });
    await site.report("Kustomization", "shop-apps", { ready: false, message: "still broken" });
    await expect
      .poll(() => site.shown("shop"))
      .toMatchObject({
        provisioningState: "Failed",
        complianceState: "Non-Compliant",
        errorMessage: expect.stringContaining("still broken"),
      });
    await site.reportAll();
    await expect
      .poll(() => site.shown("shop"))
      .toMatchObject({ provisioningState: "Succeeded", complianceState: "Compliant" });
    expect(await site.shown("shop")).not.toHaveProperty("errorMessage");
  });
});

describe("with no sweep", () => {
  const world = useWorld();

  test("a wait ends only when the new generation and the new revision are ready", async () => {
    const site = await addFluxSite(world, east);
    const id = await site.put("shop", { kustomizations });
    await site.reportAll();
    await expect.poll(() => site.shown("shop")).toMatchObject({ complianceState: "Compliant" });

    const properties = { waitForReconciliation: true, gitRepository: { repositoryRef: { tag: "v2" } } };
    const reply = await world.api.call("PATCH", id, { properties });
    const waitsFor = (name: string) => ({
      status: "InProgress",
      properties: { waitingFor: expect.stringContaining(`${site.namespace}/${name}'`) },
    });
    await expect.poll(() => world.api.operation(reply)).toMatchObject(waitsFor("shop"));
    expect((await site.shown("shop")).complianceState).toBe("Pending");
    await site.report("GitRepository", "shop", { revision: NEXT });
    await expect.poll(() => world.api.operation(reply)).toMatchObject(waitsFor("shop-apps"));
    await site.report("Kustomization", "shop-apps", { revision: NEXT });
    expect(await world.api.ended(reply)).toMatchObject({ status: "Succeeded" });
    expect(await site.shown("shop")).toMatchObject({ complianceState: "Compliant", sourceSyncedCommitId: NEXT });
  });

  test("a wait that Flux never answers times out, and one that is suspended does not wait", async () => {
    const site = await addFluxSite(world, east);
    const waiting = { waitForReconciliation: true, reconciliationWaitDuration: "PT0.2S" };
    expect((await world.api.attempt("PUT", site.id("shop"), site.body(waiting))).error.code).toBe(
      "ReconciliationTimedOut",
    );
    await site.put("shop", { ...waiting, suspend: true });
  });
});
