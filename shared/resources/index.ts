import type { ResourceType } from "../engine/resource-type.ts";
import { connectedClusters } from "./clusters/connected-clusters.ts";
import { customLocations } from "./clusters/custom-locations.ts";
import { fluxTypes } from "./flux/index.ts";
import { nomadTypes } from "./nomad/index.ts";
import { fleetTypes } from "./fleets/index.ts";
import { aksTypes } from "./aks/index.ts";
import { authorizationTypes } from "./authorization/index.ts";
import { placements } from "./placements/placements.ts";
import { providerClasses } from "./secrets/provider-classes.ts";
import { secretSyncs } from "./secrets/secret-syncs.ts";

export const resourceTypes: readonly ResourceType[] = [
  connectedClusters,
  customLocations,
  providerClasses,
  secretSyncs,
  ...fluxTypes,
  ...nomadTypes,
  ...fleetTypes,
  placements,
  ...aksTypes,
  ...authorizationTypes,
];
