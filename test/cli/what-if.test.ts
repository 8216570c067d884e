import { expect, test } from "vitest";
import { BARE_CLUSTER, ENTRA_SETTINGS, signIn } from "../authorization/support.ts";
import { ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";

const world = useWorld({ env: ENTRA_SETTINGS });

test("what a dry run assumes is checked with the caller's rights, and is not stored", async () => {
  const [clusterId, fleetId] = [
    ids.cluster(world.group, "east"),
    `${world.group}/providers/Microsoft.ContainerService/fleets/shop`,
  ];
  const cluster = { id: clusterId, apiVersion: "2024-01-01", body: BARE_CLUSTER };
  const location = { location: "westeurope", properties: { hostResourceId: clusterId, namespace: "shop" } };
  const path = `${ids.location(world.group, "shop")}/whatIf`;

  expect((await world.api.call("POST", path, location)).body.error.code).toBe("ReferencedResourceNotFound");
  expect((await world.api.call("POST", path, { ...location, assume: [cluster] })).body).toEqual({ changes: [] });
  expect((await world.api.call("GET", clusterId)).status).toBe(404);

  const { api } = await signIn(world, "Contributor");
  expect((await api.call("POST", `${fleetId}/whatIf`, BARE_CLUSTER)).status).toBe(200);
  expect((await api.call("POST", `${fleetId}/whatIf`, { ...BARE_CLUSTER, assume: [cluster] })).status).toBe(403);
});
