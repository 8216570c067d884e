// Tells Nomad's replies from anything else that may answer at its address. Nomad has no envelope, such as Kubernetes's
// `kind`, so this goes by the fields of its objects and the wording of its refusals.
import { STATUS_CODES } from "node:http";
import { isObject, tryJson, type JsonObject } from "../../common/json.ts";
import type { HttpReply } from "../net/transport.ts";
import type { NomadCall } from "./calls.ts";

/** Each object that Nomad answers with, whether it is stored or only reports a write, has one of these. */
const TELLING_FIELDS = [
  ...["CreateIndex", "Index", "ID", "Name", "EvalID", "JobID", "ExpirationTime", "Namespace"],
  ...["SchedulerConfig", "Updated", "Source", "Volume", "Volumes", "keys"],
];
const REFUSING_STATUSES = [400, 403, 404, 405, 408, 409, 413, 500, 501];
/** Nothing, JSON, markup or compressed bytes. An error in HCL may begin with `<nil>`. */
const NOT_PROSE = /^($|[{[\p{Cc}]|<(?!nil>))/u;
/** How the error pages of proxies and load balancers begin, when they are plain text. */
const PROXY_WORDING = /^\W*(\d{3}\b(?! errors? occurred)|upstream |default backend|no healthy upstream|RBAC: )/i;

/** Nomad adds its Raft index to nearly every reply. A proxy may drop it, so its absence proves nothing. */
export function hasIndex({ headers }: HttpReply): boolean {
  return headers["x-nomad-index"] !== undefined;
}

/** Whether this is what Nomad answers when it has carried the call out. `body` is null for an empty reply. */
export function answersCall({ method = "GET", path }: NomadCall, reply: HttpReply, body: unknown): boolean {
  const [, , collection, ...below] = path.split("/").map(decodeURIComponent);
  if (path === "/v1/status/leader") return typeof body === "string";
  if (collection === "var") return method === "DELETE" ? body === null : isVariable(body, below.join("/"), method);
  if (collection === "job" && below.length === 1) return isObject(body) && isJobReply(body, below[0], method);
  if (collection === "job" && below[1] === "plan") return isObject(body) && isObject(body.Diff);
  if (body === null) return method !== "GET" || (hasIndex(reply) && reply.text !== "");
  if (Array.isArray(body)) return method === "GET" && body.every((item) => isListed(item, collection));
  return isObject(body) && (hasIndex(reply) || TELLING_FIELDS.some((field) => field in body));
}

function isVariable(body: unknown, path: string, method: string): boolean {
  if (!isObject(body) || body.Path !== path || !hasIndexes(body, "CreateIndex", "ModifyIndex")) return false;
  const items = body.Items ?? {};
  if (method === "GET" && !("Items" in body)) return false;
  return isObject(items) && Object.values(items).every((value) => typeof value === "string");
}

function isJobReply(body: JsonObject, id: string | undefined, method: string): boolean {
  if (method !== "GET") return typeof body.EvalID === "string" && hasIndexes(body, "JobModifyIndex");
  return body.ID === id && hasIndexes(body, "CreateIndex", "JobModifyIndex");
}

function isListed(item: unknown, collection: string | undefined): boolean {
  if (collection === "regions") return typeof item === "string";
  if (!isObject(item)) return false;
  if (collection === "vars") return typeof item.Path === "string" && hasIndexes(item, "ModifyIndex");
  if (collection === "jobs") return typeof item.ID === "string" && hasIndexes(item, "JobModifyIndex");
  return TELLING_FIELDS.some((field) => field in item);
}

function hasIndexes(object: JsonObject, ...fields: string[]): boolean {
  return fields.every((field) => typeof object[field] === "number");
}

/** Nomad refuses in plain words of its own, but for a Variable's conflict, where it answers with the Variable. */
export function isOwnRefusal({ path }: NomadCall, reply: HttpReply): boolean {
  const { status } = reply;
  if (!REFUSING_STATUSES.includes(status)) return false;
  const [, collection] = /^\/v1\/(var|job|namespace)\//.exec(path) ?? [];
  if (status === 409 && collection === "var") {
    const present = tryJson(reply.text);
    return isObject(present) && hasIndexes(present, "ModifyIndex");
  }
  const text = reply.text.slice(0, 2000).trim();
  const isStatusPhrase = text.replace(/\.$/, "").toLowerCase() === STATUS_CODES[status]?.toLowerCase();
  if (NOT_PROSE.test(text) || isStatusPhrase || PROXY_WORDING.test(text)) return false;
  if (status === 403) return /Permission denied|ACL token/i.test(text);
  if (status !== 404 || hasIndex(reply)) return true;
  // Such as "variable not found" and "job source not found".
  return /not found|does not exist/i.test(text) && new RegExp(`\\b${collection ?? ""}`, "i").test(text);
}
