import type { ResourceType } from "../../engine/resource-type.ts";
import { autoUpgradeProfiles, fleets } from "./fleets.ts";
import { fleetMembers } from "./members.ts";
import { updateStrategies } from "./strategies.ts";

export const fleetTypes: readonly ResourceType[] = [fleets, fleetMembers, updateStrategies, autoUpgradeProfiles];
