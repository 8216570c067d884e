import { expect, inject, onTestFinished, test } from "vitest";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { fillNamespace } from "../support/flux-sweep.ts";
import { addFluxSite, base64, SIGNED_IN } from "../support/flux.ts";
import { startWorld } from "../support/use-world.ts";

const [east] = inject("clusters");

test("the sweep puts right what was edited, deleted or stripped of its marks", async () => {
  const world = await startWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
  const site = await addFluxSite(world, east);
  await site.put("shop", { ...SIGNED_IN, scope: "namespace", kustomizations: { apps: {} } });
  await site.reportAll();
  await expect.poll(() => site.shown("shop")).toMatchObject({ complianceState: "Compliant" });
  async function contents() {
    const [source, apps, binding] = [
      await site.get("GitRepository", "shop"),
      await site.get("Kustomization", "shop-apps"),
      await site.get("RoleBinding", "shop-applier"),
    ];
    return [
      source?.spec,
      source?.metadata.labels,
      apps?.spec,
      binding?.subjects,
      await site.secret("shop-auth"),
      await site.names(),
    ];
  }
  const before = await contents();

  await site.patch("Secret", "shop-auth", { data: { password: base64("other"), bearerToken: base64("extra") } });
  await expect.poll(contents).toEqual(before);
  await site.patch("GitRepository", "shop", {
    metadata: { labels: null },
    spec: { suspend: true, ref: { tag: "old" } },
  });
  await site.patch("RoleBinding", "shop-applier", { subjects: [{ kind: "User", name: "someone" }] });
  await site.remove("Kustomization", "shop-apps");
  await site.remove("ServiceAccount", "shop-applier");
  await expect.poll(contents).toEqual(before);
});

test("a sweep does not take the API server's defaults for drift", async () => {
  const world = await startWorld();
  const proxy = await startClusterProxy(east, inject("tls"));
  onTestFinished(proxy.stop);
  const site = await addFluxSite(world, east, { via: proxy.cluster, clusterWide: true });
  const { quietCost } = await fillNamespace(world, site, proxy, 2);
  expect((await quietCost()).writes).toBe(0);
});
