import type { ResourceType } from "../../engine/resource-type.ts";
import { roleAssignments } from "./role-assignments.ts";

export const authorizationTypes: readonly ResourceType[] = [roleAssignments];
