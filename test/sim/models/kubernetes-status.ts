// The API server's Status bodies.
import type { Json } from "./json.ts";
import { groupOf, KINDS, type Kind, type KubeObject } from "./kubernetes-kinds.ts";
import { jsonReply, type WireReply } from "./wire.ts";

const STATUS = { kind: "Status", apiVersion: "v1", metadata: {} };

function failure(code: number, reason: string, message: string, details?: Json): WireReply {
  return jsonReply(code, { ...STATUS, status: "Failure", message, reason, details, code });
}

const detailsOf = (kind: Kind, name: string) => ({ name, group: groupOf(kind), kind: KINDS[kind].plural });
const qualified = (noun: string, kind: Kind) => (groupOf(kind) ? `${noun}.${groupOf(kind)}` : noun);
const subject = (kind: Kind, name: string) => `${qualified(KINDS[kind].plural, kind)} "${name}"`;

export const unauthorized = () => failure(401, "Unauthorized", "Unauthorized");

export const notFound = (kind: Kind, name: string) =>
  failure(404, "NotFound", `${subject(kind, name)} not found`, detailsOf(kind, name));

export const alreadyExists = (kind: Kind, name: string) =>
  failure(409, "AlreadyExists", `${subject(kind, name)} already exists`, detailsOf(kind, name));

export const conflict = (kind: Kind, name: string, why: string) =>
  failure(409, "Conflict", `Operation cannot be fulfilled on ${subject(kind, name)}: ${why}`, detailsOf(kind, name));

export function namespaceTerminating(kind: Kind, namespace: string, name: string): WireReply {
  const why = `unable to create new content in namespace ${namespace} because it is being terminated`;
  const message = `namespace ${namespace} is being terminated`;
  const causes = [{ reason: "NamespaceTerminating", message, field: "metadata.namespace" }];
  return failure(403, "Forbidden", `${subject(kind, name)} is forbidden: ${why}`, { ...detailsOf(kind, name), causes });
}

export interface Cause {
  reason: "FieldValueInvalid" | "FieldValueForbidden" | "FieldValueRequired" | "FieldValueTooLong";
  field: string;
  message: string;
}

/** Unlike the others, its details name the kind and not the resource. */
export function invalid(kind: Kind, name: string, cause: Cause): WireReply {
  const message = `${qualified(kind, kind)} "${name}" is invalid: ${cause.field}: ${cause.message}`;
  return failure(422, "Invalid", message, { name, group: groupOf(kind), kind, causes: [cause] });
}

export const deleted = ({ kind, metadata: { name, uid } }: KubeObject) =>
  jsonReply(200, { ...STATUS, status: "Success", details: { ...detailsOf(kind, name), uid } });
