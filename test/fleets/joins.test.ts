import { describe, expect, test } from "vitest";
import { useAksWorld } from "../support/aks-world.ts";
import { aksId } from "../support/aks.ts";

describe.each(["sqlite", "azure"] as const)("on the %s backend", (backend) => {
  const bed = useAksWorld({ backend });

  test("of simultaneous joins, one for each cluster is accepted", async () => {
    const { api } = bed.world;
    const fleet = await bed.addFleet();
    const joins = ["east", "west"].flatMap((cluster) =>
      [1, 2, 3, 4, 5, 6].map((count) => {
        const properties = { clusterResourceId: aksId(fleet.group, cluster) };
        return api.call("PUT", `${fleet.id}/members/${cluster}-${count}`, { properties });
      }),
    );
    const refusals = (await Promise.all(joins)).flatMap(({ body }) => body.error?.code ?? []);
    expect(refusals).toEqual(Array(10).fill("ClusterAlreadyMember"));
    const { value } = await api.get(`${fleet.id}/members`);
    expect(value.map(({ name }: { name: string }) => name.split("-")[0])).toEqual(["east", "west"]);
  });
});
