import type { ResourceType } from "../../engine/resource-type.ts";
import { nomadClusters } from "./clusters.ts";

export const nomadTypes: readonly ResourceType[] = [nomadClusters];
