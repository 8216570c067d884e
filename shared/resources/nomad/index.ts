import type { ResourceType } from "../../engine/resource-type.ts";

export const nomadTypes: readonly ResourceType[] = [];
