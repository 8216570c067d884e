import { z } from "zod";
import { isHostType, registrationId } from "../../clusters/hosts.ts";
import { invalidField } from "../../common/errors.ts";
import { parseResourceId, sameText, type ResourceId } from "../../common/resource-id.ts";
import type { Outcome, Reference, Resource } from "../../engine/index.ts";
import { defineResourceType, OWN_API_VERSION, type ResourcePass } from "../../framework/define.ts";
import { principalId, ROLES } from "./roles.ts";

const ROLE_ASSIGNMENTS = "FleetSync.Authorization/roleAssignments";

const RoleAssignmentSpec = z.strictObject({
  properties: z.strictObject({
    principalId: principalId.describe("Who gets the role."),
    role: z.preprocess(
      (given) => ROLES.find((role) => typeof given === "string" && sameText(role, given)) ?? given,
      z.enum(ROLES),
    ),
  }),
});
type Spec = z.output<typeof RoleAssignmentSpec>;

/** The state is what the last operation that succeeded asked for. */
export type RoleAssignment = Resource<Spec, Spec["properties"]>;

export const roleAssignments = defineResourceType({
  type: ROLE_ASSIGNMENTS,
  schema: RoleAssignmentSpec,
  api: {
    versions: { [OWN_API_VERSION]: null },
    tracked: false,
    extends: (parent) => !sameText(parent?.type, ROLE_ASSIGNMENTS),
    writeRight: "own",
    present: (assignment) => ({ scope: scopeOf(assignment) }),
  },
  fields: { readOnly: ["properties.scope"] },
  admission: { references: (_, { parent }) => (parent ? [scopeReference(parent)] : []), check: checkOwnerScope },
  controller: {
    reconcile: apply,
    // Nothing outside can drift.
    detectDrift: async () => ({ stale: [], verified: false }),
  },
});

/** An index, never signalled: its watchers are the principal's assignments. */
export function principalTopic(principal: string): string {
  return `principal:${principal}`;
}

export function scopeOf({ id }: RoleAssignment): string {
  return id.slice(0, id.lastIndexOf(`/providers/${ROLE_ASSIGNMENTS}/`));
}

/** A scope cannot be deleted under its assignments, so a later resource of the same name inherits none. */
function scopeReference({ id, type }: ResourceId): Reference {
  return { id: isHostType(type) ? registrationId(id) : id };
}

async function checkOwnerScope({ id, spec }: RoleAssignment): Promise<void> {
  if (spec.properties.role !== "Owner" || !parseResourceId(id).group) return;
  throw invalidField(
    "properties.role",
    "cannot be Owner on a group or a resource, because Owner is global: use Contributor, or assign it on a subscription",
  );
}

async function apply(
  { spec }: RoleAssignment,
  pass: ResourcePass<Spec["properties"]>,
): Promise<Outcome<Spec["properties"]>> {
  await pass.watch([principalTopic(spec.properties.principalId)]);
  return { kind: "done", state: spec.properties };
}
