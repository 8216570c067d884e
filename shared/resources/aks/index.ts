import type { ResourceType } from "../../engine/resource-type.ts";
import { clusterAccess } from "./access.ts";

export const aksTypes: readonly ResourceType[] = [clusterAccess];
