import type { ResourceType } from "../../engine/resource-type.ts";
import { autoUpgradeProfiles, fleets } from "./fleets.ts";
import { fleetMembers } from "./members.ts";
import { updateStrategies } from "./strategies.ts";
import { updateRuns } from "./update-runs.ts";

export const fleetTypes: readonly ResourceType[] = [
  fleets,
  fleetMembers,
  updateStrategies,
  updateRuns,
  autoUpgradeProfiles,
];
