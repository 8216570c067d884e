import type { ResourceType } from "../../engine/resource-type.ts";

export const aksTypes: readonly ResourceType[] = [];
