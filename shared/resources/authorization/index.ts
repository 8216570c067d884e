import type { ResourceType } from "../../engine/resource-type.ts";

export const authorizationTypes: readonly ResourceType[] = [];
