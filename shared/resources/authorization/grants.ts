import { sameText } from "../../common/resource-id.ts";
import type { Context } from "../../engine/index.ts";
import { principalTopic, scopeOf, type RoleAssignment } from "./role-assignments.ts";
import { weakerOf, type Grant } from "./roles.ts";

/** Read from the store for each request and never cached, so that a revoked role stops at once on every instance. */
export async function grantsOf(principal: string, owners: readonly string[], context: Context): Promise<Grant[]> {
  if (owners.some((owner) => sameText(owner, principal))) return [{ role: "Owner", scope: "/" }];
  const assignments = await context.store.watchers<RoleAssignment>(principalTopic(principal));
  return assignments.flatMap((assignment) => grantIn(assignment, principal) ?? []);
}

/**
 * While a change to an assignment is in progress, the weaker of the old and the new role applies. So a right is lost as
 * soon as the request is accepted, and gained only once it has succeeded.
 */
function grantIn(assignment: RoleAssignment, principal: string): Grant | undefined {
  const { state: applied, spec, deleting } = assignment;
  const asked = spec.properties;
  if (!applied || deleting || ![applied, asked].every((each) => sameText(each.principalId, principal)))
    return undefined;
  return { role: weakerOf(applied.role, asked.role), scope: scopeOf(assignment) };
}
