import type { ResourceType } from "../../engine/resource-type.ts";

export const fluxTypes: readonly ResourceType[] = [];
