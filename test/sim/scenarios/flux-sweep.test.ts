import { expect, test } from "vitest";
import type { KubernetesSite } from "../world/sites.ts";
import { callsOn, simulate, sweeps } from "./support.ts";

const NAMES = Array.from({ length: 100 }, (_, index) => `shop-${index}`);
const properties = {
  namespace: "shop",
  gitRepository: { url: "https://git.example.test/shop.git", repositoryRef: { branch: "main" }, httpsUser: "me" },
  configurationProtectedSettings: { httpsKey: btoa("password") },
  kustomizations: { apps: {} },
};

test("a sweep of 100 configurations writes nothing, and its reads do not grow with them", () =>
  simulate(async (sim) => {
    const { clusterId, link, model } = (await sim.register("east", "kubernetes", ["shop"])) as KubernetesSite;
    const ids = NAMES.map(
      (name) => `${clusterId}/providers/Microsoft.KubernetesConfiguration/fluxConfigurations/${name}`,
    );
    for (const id of ids) await sim.create(id, { properties });
    await sweeps(sim, 2);

    async function expectCheapSweeps(complianceState: string) {
      const calls = callsOn(link);
      await sweeps(sim, 3);
      // A sweep asks for the cluster's version once.
      const probes = calls.filter(({ what }) => what === "GET /version").length;
      expect(probes).toBeGreaterThanOrEqual(3);
      expect(calls.filter(({ isWrite }) => isWrite)).toEqual([]);
      // Six listings.
      expect((calls.length - probes) / probes).toBeLessThanOrEqual(6);
      for (const id of ids) expect((await sim.client.get(id)).properties).toMatchObject({ complianceState });
    }
    await expectCheapSweeps("Compliant");

    // Flux reconciles every Kustomization again and says something else, which the sweeps alone must bring to status.
    model.options.acceptsRef = () => false;
    const annotations = { "reconcile.fluxcd.io/requestedAt": "now" };
    for (const name of NAMES) model.edit("Kustomization", "shop", `${name}-apps`, { metadata: { annotations } });
    await expectCheapSweeps("Non-Compliant");
  }));
