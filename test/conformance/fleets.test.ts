import { describeConformance } from "./replay.ts";
import { ids } from "../support/sites.ts";

const NOT_SERVED = ["ListByFleet", "Get", "CreateOrUpdate", "Delete"].map((verb) => `AutoUpgradeProfiles_${verb}`);

describeConformance({
  provider: "Microsoft.ContainerService",
  files: ["stable/2023-10-15", "stable/2024-04-01", "preview/2024-05-02-preview"].map(
    (version) => `containerservice/resource-manager/Microsoft.ContainerService/fleet/${version}/fleets.json`,
  ),
  refused: Object.fromEntries(NOT_SERVED.map((id) => [id, 400])),
  arrange: async ({ world: { api }, group }) => ({
    adapt(body) {
      // fleetsync runs no hub. And a run's example gives both a strategy and an id, which its own API forbids.
      delete body.properties?.hubProfile;
      delete body.properties?.updateStrategyId;
    },
    async before({ id }, path) {
      if (!["UpdateRuns_Start", "UpdateRuns_Stop", "UpdateRuns_Skip"].includes(id)) return;
      // The member is passed over, since it is not AKS, and the example's wait of an hour keeps the run going.
      const clusterResourceId = await api.put(ids.cluster(group, "one"), { location: "westeurope" });
      const [fleet, run] = [path.split("/updateRuns/")[0], path.replace(/\/\w+$/, "")];
      await api.put(`${fleet}/members/member-one`, { properties: { clusterResourceId, group: "group-a" } });
      if (id === "UpdateRuns_Stop") await api.call("POST", `${run}/start`);
    },
  }),
});
