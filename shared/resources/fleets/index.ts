import type { ResourceType } from "../../engine/resource-type.ts";

export const fleetTypes: readonly ResourceType[] = [];
