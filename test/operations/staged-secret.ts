import { expect } from "vitest";
import type { Cluster } from "../../sandbox/kubernetes.ts";
import { addSite, type SiteOptions } from "../support/sites.ts";
import { unique, VAULT, type World } from "../support/world.ts";

/** A placement of one secret on a canary and, after approval, on production. Its first revision is at the gate. */
export async function stagedSecret(world: World, clusters: Cluster[], options?: SiteOptions) {
  const { api, group } = world;
  const [name, secret, location] = [unique("shop"), unique("db"), "westeurope"];
  const first = world.vault.setSecret(secret, "first");
  const fleetId = await api.put(`${group}/providers/Microsoft.ContainerService/fleets/${name}`, { location });
  const rings = ["canary", "prod"];
  const sites = await Promise.all(rings.map((_, index) => addSite(world, clusters[index], options)));
  for (const [index, ring] of rings.entries()) {
    const properties = { clusterResourceId: sites[index].clusterId, group: ring, labels: { ring } };
    await api.put(`${fleetId}/members/${ring}`, { properties });
  }
  const stages = rings.map((ring) => ({ name: ring, groups: [{ name: ring }] }));
  const updateStrategyId = await api.put(`${fleetId}/updateStrategies/rings`, { properties: { strategy: { stages } } });
  const id = await api.put(`${group}/providers/FleetSync.Rollouts/placements/${name}`, {
    location,
    properties: {
      ...{ fleetId, updateStrategyId, approvalBefore: ["prod"], namespaces: [sites[0].namespace] },
      overrides: [{ selector: { ring: "prod" }, patch: { namespaces: [sites[1].namespace] } }],
      secret: { vault: VAULT, data: { password: secret } },
    },
  });
  const status = async () => (await api.get(id)).properties.status;
  const reaches = (revision: number, state: string) => expect.poll(status).toMatchObject({ revision, state });
  await reaches(1, "AwaitingApproval");
  return {
    ...{ id, name, secret, first, sites, status },
    held: () => Promise.all(sites.map(async (site) => (await site.data(name))?.password)),
    async approve(revision: number) {
      expect((await api.call("POST", `${id}/approve`, { stage: "prod", revision })).status).toBe(200);
      await reaches(revision, "Completed");
    },
    /** Resolves once the new revision is at the gate. */
    async rotate(value: string) {
      const { revision } = await status();
      const created = await world.rotate(secret, value);
      await reaches(revision + 1, "AwaitingApproval");
      return created;
    },
  };
}
