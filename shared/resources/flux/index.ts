import type { ResourceType } from "../../engine/resource-type.ts";
import { fluxConfigurations } from "./flux-configurations.ts";

export const fluxTypes: readonly ResourceType[] = [fluxConfigurations];
