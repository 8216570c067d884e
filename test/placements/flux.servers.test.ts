import { expect, inject, test } from "vitest";
import { addFluxSite, base64, GIT } from "../support/flux.ts";
import { startWorld } from "../support/use-world.ts";
import { addFleet } from "./support.ts";

test("a Flux tag moves on only when the new generation and revision are ready, and rolls back with its credential", async () => {
  const world = await startWorld({ env: { FLEETSYNC_SWEEP_SECONDS: "1" } });
  const [east, west] = inject("clusters");
  const [fleet, canary, prod] = [await addFleet(world), await addFluxSite(world, east), await addFluxSite(world, west)];
  await fleet.join("canary", canary.clusterId, { group: "canary" });
  await fleet.join("prod", prod.clusterId, { group: "prod", labels: { ring: "prod" } });
  const overrides = [{ selector: { ring: "prod" }, patch: { flux: { namespace: prod.namespace } } }];
  const placement = fleet.placement({ updateStrategyId: fleet.updateStrategyId, overrides }, "shop");
  const at = (tag: string) => ({
    flux: {
      namespace: canary.namespace,
      gitRepository: { url: GIT.url, repositoryRef: { tag }, httpsUser: "me" },
      configurationProtectedSettings: { httpsKey: base64(`hunter2-${tag}`) },
      kustomizations: { apps: {} },
    },
  });
  const tagOn = (site: typeof canary) => async () => (await site.get("GitRepository", "shop"))?.spec.ref.tag;
  async function becomeReady(site: typeof canary, tag: string) {
    await expect.poll(tagOn(site)).toBe(tag);
    await expect.poll(() => site.get("Kustomization", "shop-apps")).toBeDefined();
    await site.reportAll({ revision: `${tag}@sha1:abc` });
  }
  const password = async () =>
    (await canary.secret((await canary.get("GitRepository", "shop")).spec.secretRef.name))?.password;

  await placement.put(at("v1"));
  for (const site of [canary, prod]) await becomeReady(site, "v1");
  await placement.reaches({ state: "Completed" });

  // Everything still says Ready=True, for the generation before.
  await placement.put(at("v2"));
  await expect
    .poll(() => placement.member("canary"))
    .toMatchObject({ state: "Running", waitingFor: expect.stringContaining("GitRepository") });
  await canary.report("GitRepository", "shop", { revision: "v2@sha1:abc" });
  await expect
    .poll(() => placement.member("canary"))
    .toMatchObject({ state: "Running", waitingFor: expect.stringContaining("Kustomization") });
  expect(await tagOn(prod)()).toBe("v1");
  for (const site of [canary, prod]) await becomeReady(site, "v2");
  await placement.reaches({ revision: 2, state: "Completed" });

  await placement.put({ ...at("v3"), healthTimeoutSeconds: 1 });
  await placement.reaches({ rolledBackTo: 2, error: { code: "HealthTimedOut" } });
  await becomeReady(canary, "v2");
  await placement.reaches({ state: "RolledBack" });
  expect([await tagOn(prod)(), await password()]).toEqual(["v2", "hunter2-v2"]);

  await placement.revisions();
  for (const text of [world.storedText(), world.log(), world.api.replies.join()])
    expect(text).not.toContain(base64("hunter2-v").slice(0, 10));
  await world.api.delete(placement.id);
  expect([await canary.names(), await prod.names()]).toEqual([[], []]);
});
