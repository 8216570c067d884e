import { expect, inject, onTestFinished, test } from "vitest";
import { startKubernetes } from "../../sandbox/kubernetes.ts";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import {
  addFluxSite,
  applyCrd,
  FLUX_RULES,
  fluxCrds,
  fluxId,
  fluxObjects,
  GIT,
  installFlux,
  SIGNED_IN,
  sources,
} from "../support/flux.ts";
import { addSite } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import type { Reply } from "../support/api-client.ts";

const [east] = inject("clusters");
const world = useWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });

const waitOf = (reply: Reply) => async () => (await world.api.operation(reply)).properties.waitingFor ?? "";

async function proxiedSite() {
  const proxy = await startClusterProxy(east, inject("tls"));
  onTestFinished(proxy.stop);
  return { proxy, site: await addFluxSite(world, east, { via: proxy.cluster }) };
}

test("another tool's object is left alone, also by a delete, until it is adopted in place", async () => {
  const site = await addFluxSite(world, east);
  const labels = { team: "a", "kustomize.toolkit.fluxcd.io/name": "flux-system" };
  const theirs = await site.create("GitRepository", {
    metadata: { name: "shop", labels },
    spec: { url: "https://old.example.test", interval: "1m" },
  });
  const refused = await world.api.attempt(
    "PUT",
    site.id("shop"),
    site.body({ ...SIGNED_IN, kustomizations: { apps: {} } }),
  );
  expect(refused.error).toMatchObject({ code: "TargetNotOwned", message: expect.stringContaining("GitRepository") });
  expect(await site.names()).toEqual(["GitRepository/shop"]);
  await world.api.delete(site.id("shop"));
  expect(await site.get("GitRepository", "shop")).toEqual(theirs);

  await site.put("shop", { adopt: true });
  const { metadata, spec } = await site.get("GitRepository", "shop");
  expect([metadata.uid, spec.url, metadata.labels.team]).toEqual([theirs.metadata.uid, GIT.url, "a"]);
  expect(metadata.labels).not.toHaveProperty(["kustomize.toolkit.fluxcd.io/name"]);
  await site.put("shop");
  expect((await site.shown("shop")).adopt).toBe(true);
});

test("a copy of the credential Secret, labels and all, stays", async () => {
  const site = await addFluxSite(world, east);
  const id = await site.put("shop", SIGNED_IN);
  const { data, metadata } = await site.get("Secret", "shop-auth");
  await site.create("Secret", {
    data,
    metadata: { name: "spare", labels: metadata.labels, annotations: metadata.annotations },
  });
  await site.put("shop", { ...SIGNED_IN, kustomizations: { apps: {} } });
  await world.api.delete(id);
  expect(await site.names()).toEqual(["Secret/spare"]);
});

test("two configurations whose names make the same object do not share it, even with adopt", async () => {
  const site = await addFluxSite(world, east);
  const first = await site.put("a", { kustomizations: { "b-c": {} } });
  const { error } = await world.api.attempt(
    "PUT",
    site.id("a-b"),
    site.body({ adopt: true, kustomizations: { c: {} } }),
  );
  expect(error).toMatchObject({ code: "TargetOwnedByAnother", message: expect.stringContaining(first) });
  await world.api.delete(first);
  await expect.poll(site.names).toEqual(["GitRepository/a-b", "Kustomization/a-b-c"]);
});

test("a delete goes from dependents to the source, says what it waits for, and keeps what pruning needs", async () => {
  const site = await addFluxSite(world, east);
  const kustomizations = { infra: { prune: true }, apps: { prune: true, dependsOn: ["infra"] } };
  const id = await site.put("shop", { ...SIGNED_IN, scope: "namespace", kustomizations });
  for (const name of ["shop-infra", "shop-apps"]) await site.setFinalizer(name, true);
  const all = await site.names();
  const reply = await world.api.call("DELETE", id);

  await expect
    .poll(waitOf(reply))
    .toContain(`Kustomization '${site.namespace}/shop-apps' (finalizers: finalizers.fluxcd.io)`);
  expect(await site.names()).toEqual(all);
  expect((await site.get("Kustomization", "shop-infra")).metadata.deletionTimestamp).toBeUndefined();
  await site.setFinalizer("shop-apps", false);
  await expect.poll(waitOf(reply)).toContain("shop-infra");
  expect(await site.names()).toEqual(all.filter((name) => !name.endsWith("apps")));
  await site.setFinalizer("shop-infra", false);
  expect((await world.api.ended(reply)).status).toBe("Succeeded");
  expect(await site.names()).toEqual([]);
});

test("a finalizer that is never cleared holds up nothing else, and forceDelete ends the delete", async () => {
  const site = await addFluxSite(world, east);
  const id = await site.put("shop", { ...SIGNED_IN, scope: "namespace", kustomizations: { apps: { prune: true } } });
  await site.setFinalizer("shop-apps", true);
  const reply = await world.api.call("DELETE", id);
  await expect.poll(waitOf(reply)).toContain("shop-apps");
  await world.api.delete(await site.put("other"));

  await world.api.delete(`${id}?forceDelete=true`);
  expect((await world.api.operation(reply)).status).toBe("Succeeded");
  expect((await world.api.call("GET", id)).status).toBe(404);
  expect(await site.names()).toEqual([
    "Kustomization/shop-apps",
    "RoleBinding/shop-applier",
    "ServiceAccount/shop-applier",
  ]);
  await site.setFinalizer("shop-apps", false);
  await expect.poll(site.names).toEqual([]);
});

test("a kustomization that comes back while Flux still prunes it is made anew afterwards", async () => {
  const site = await addFluxSite(world, east);
  await site.put("shop", { kustomizations: { apps: {} } });
  const former = await site.setFinalizer("shop-apps", true);
  await site.put("shop");
  const reply = await world.api.call("PUT", site.id("shop"), site.body({ kustomizations: { apps: {} } }));
  await expect.poll(waitOf(reply)).toContain("being deleted");
  await site.setFinalizer("shop-apps", false);
  expect((await world.api.ended(reply)).status).toBe("Succeeded");
  expect((await site.get("Kustomization", "shop-apps")).metadata.uid).not.toBe(former.metadata.uid);
});

test("a late worker cannot put an older reference back", async () => {
  const { proxy, site } = await proxiedSite();
  const id = await site.put("shop");
  const tagged = (tag: string) => site.body(sources.git({ repositoryRef: { tag } }));
  const hold = proxy.holdNext({ method: "PATCH" });
  await world.api.call("PUT", id, tagged("v1"));
  await hold.reached;
  const late = proxy.requests.findLast(({ method }) => method === "PATCH")!;
  await world.api.put(id, tagged("v2"));
  hold.release();
  await expect.poll(() => late.status).toBe(409);
  expect((await site.get("GitRepository", "shop")).spec.ref).toEqual({ tag: "v2" });
});

test("a create that lands after the delete, from a worker that has died, is undone", async () => {
  const { proxy, site } = await proxiedSite();
  const hold = proxy.holdNext({ method: "POST", path: "/secrets" });
  await world.api.call("PUT", site.id("shop"), site.body(SIGNED_IN));
  await hold.reached;
  const late = proxy.requests.findLast(({ method }) => method === "POST")!;
  await world.api.delete(site.id("shop"));
  await world.restart();
  hold.release();
  await expect.poll(() => late.status).toBe(201);
  await expect.poll(site.names).toEqual([]);
});

test("a cluster without Flux, or with an old one, fails with what to install, and recovers unaided", async () => {
  const {
    clusters: [bare],
    stop,
  } = await startKubernetes(["bare"]);
  onTestFinished(stop);
  const site = await addSite(world, bare, { rules: FLUX_RULES });
  const id = fluxId(site.clusterId, "shop");
  const { error } = await world.api.attempt("PUT", id, { properties: { namespace: site.namespace, ...SIGNED_IN } });
  expect(error).toMatchObject({ code: "FluxNotInstalled", message: expect.stringContaining("Install Flux 2.6") });
  expect(await site.secret("shop-auth")).toBeUndefined();

  const crd = (await fluxCrds(bare)).find(({ spec }) => spec.names.kind === "GitRepository");
  const [current] = crd.spec.versions;
  await applyCrd(bare, {
    ...crd,
    spec: {
      ...crd.spec,
      versions: [
        { ...current, served: false },
        { ...current, name: "v1beta2", storage: false },
      ],
    },
  });
  const shown = async () => (await world.api.get(id)).properties;
  await expect
    .poll(shown)
    .toMatchObject({ complianceState: "Unknown", errorMessage: expect.stringContaining("Upgrade to Flux 2.6") });
  await installFlux(bare);
  await expect.poll(shown).toMatchObject({ provisioningState: "Succeeded", complianceState: "Pending" });
  expect(await fluxObjects(bare, site.namespace).names()).toEqual(["GitRepository/shop", "Secret/shop-auth"]);
});
