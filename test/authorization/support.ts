import { randomUUID } from "node:crypto";
import { ApiClient } from "../support/api-client.ts";
import { unique, type World } from "../support/world.ts";

export const AUDIENCE = "api://fleetsync";
export const OWNER = "0a0a0a0a-1111-2222-3333-444444444444";
export const ENTRA_SETTINGS = { FLEETSYNC_API_AUDIENCE: AUDIENCE, FLEETSYNC_OWNERS: OWNER.toUpperCase() };

export const assignmentsOn = (scope: string) => `${scope}/providers/FleetSync.Authorization/roleAssignments`;

/** Gives the assignment's id once it has succeeded. */
export const assign = (owner: ApiClient, principalId: string, role: string, scope: string) =>
  owner.put(`${assignmentsOn(scope)}/${unique("role")}`, { properties: { principalId, role } });

/** A new principal with a token, and with a role if one is given. */
export async function signIn(world: World, role?: string, scope = world.group) {
  const id = randomUUID();
  const assignment = role ? await assign(world.api, id, role, scope) : "";
  return {
    id,
    assignment,
    api: new ApiClient(world.api.url, await world.entra.issueToken({ aud: AUDIENCE, oid: id })),
  };
}

/** A cluster with no credential, or a provider class: neither reaches anything outside. */
export const BARE_CLUSTER = { location: "westeurope", properties: {} };
