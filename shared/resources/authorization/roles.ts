import { z } from "zod";
import { isWithin, sameText } from "../../common/resource-id.ts";
import type { Right } from "../../engine/index.ts";
import { guid } from "../../framework/fields.ts";

/** Weakest first: each may do all that those before it may. */
export const ROLES = ["Reader", "Approver", "Contributor", "Owner"] as const;
export type Role = (typeof ROLES)[number];

const LEAST_ROLE: Record<Right, Role> = { read: "Reader", approve: "Approver", write: "Contributor", own: "Owner" };

/** Whoever sends to the `requests` queue. */
export const QUEUE_PRINCIPAL = "queue";

export const principalId = z
  .string()
  .refine(
    (text) => sameText(text, QUEUE_PRINCIPAL) || guid.safeParse(text).success,
    `must be an Entra object id (a GUID) or '${QUEUE_PRINCIPAL}'`,
  );

export interface Grant {
  role: Role;
  /** The id of a subscription, a group or a resource. It does not matter to an Owner. */
  scope: string;
}

export function weakerOf(a: Role, b: Role): Role {
  return ROLES.indexOf(a) <= ROLES.indexOf(b) ? a : b;
}

export function permits(grants: readonly Grant[], right: Right, id: string): boolean {
  const least = LEAST_ROLE[right];
  return grants.some(({ role, scope }) => role === "Owner" || (weakerOf(role, least) === least && isWithin(id, scope)));
}
