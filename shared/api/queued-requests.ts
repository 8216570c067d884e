import { z } from "zod";
import { FleetsyncError, hasCode, type ErrorBody } from "../common/errors.ts";
import { checkShape, isObject, jsonBytes, type JsonObject } from "../common/json.ts";
import type { Logger } from "../common/log.ts";
import type { ResourceId } from "../common/resource-id.ts";
import { excerpt } from "../common/text.ts";
import { validate } from "../common/validate.ts";
import {
  MAX_RESOURCE_BYTES,
  tooLarge,
  type Caller,
  type Engine,
  type MessageHandler,
  type Registry,
} from "../engine/index.ts";
import { readPath } from "./arm-routes.ts";
import { refusalOf } from "./refusals.ts";

const REQUEST_ID_LENGTH = 256;
/** The queue's maximum delivery count. After it, Service Bus dead-letters the message with its body. */
const LAST_DELIVERY = 10;
const FORCE = /\?forceDelete=true$/i;

const QueuedRequest = z.strictObject({
  requestId: z.string().max(REQUEST_ID_LENGTH),
  method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(["PUT", "PATCH", "DELETE", "POST"])),
  id: z.string().max(4000),
  apiVersion: z.string().nullish(),
  body: z.unknown().optional(),
  ifMatch: z.string().nullish(),
});

/** What every event of one request carries. */
interface Origin {
  requestId: string;
  correlationId: string;
  caller: Caller;
}

export interface RequestParts {
  engine: Engine;
  log: Logger;
  /** The queue's principal, with the roles that it has now. */
  caller(): Promise<Caller>;
}

/** The `requests` queue. Each request id leads to one completion event, however often its message comes. */
export function requestMessages(parts: RequestParts): MessageHandler {
  const { engine, log } = parts;
  return async ({ body: message, deliveryCount }) => {
    const requestId = isObject(message) ? requestIdOf(message) : undefined;
    if (!isObject(message) || !requestId) {
      const description = "It is not a JSON object with a requestId.";
      log.warn("A queued request was refused.", { error: { code: "MalformedMessage", message: description } });
      return { kind: "deadLetter", reason: "MalformedMessage", description };
    }
    const origin = { requestId, correlationId: requestId.slice(0, REQUEST_ID_LENGTH), caller: await parts.caller() };
    const about = describe(engine.types, message);
    const logged = { resourceId: about.resource.id, correlationId: origin.correlationId, caller: origin.caller.id };
    try {
      const ending = await carryOut(engine, message, origin).catch((thrown: unknown) => refuse(thrown, deliveryCount));
      if (ending) await engine.conclude({ ...about, ...origin, ...ending });
      if (ending?.error) log.warn("A queued request was refused.", { ...logged, error: ending.error });
      else log.info("A queued request was accepted.", logged);
    } catch (error) {
      if (!hasCode(error, "DuplicateRequest")) throw error;
      log.info("A queued request was a repeat.", logged);
    }
    return { kind: "complete" };
  };
}

/** A number is not a valid id, but it is enough to tell the sender so. */
function requestIdOf({ requestId }: JsonObject): string | undefined {
  return typeof requestId === "string" || typeof requestId === "number" ? String(requestId) : undefined;
}

function refuse(thrown: unknown, deliveryCount: number): { error: ErrorBody } {
  if (hasCode(thrown, "DuplicateRequest")) throw thrown;
  return { error: refusalOf(thrown, { lastDelivery: deliveryCount >= LAST_DELIVERY }) };
}

/** Resolves to nothing when the engine has recorded the request, and will publish its end itself. */
async function carryOut(
  engine: Engine,
  message: JsonObject,
  origin: Origin,
): Promise<{ error?: ErrorBody } | undefined> {
  const { method, id: path, apiVersion, body, ifMatch } = validate(QueuedRequest, message);
  checkShape(body);
  if (jsonBytes(body) > MAX_RESOURCE_BYTES) throw tooLarge("The body", MAX_RESOURCE_BYTES);
  const { id, action } = readTarget(engine.types, method, path);
  const request = { ...origin, id, apiVersion: apiVersion ?? undefined, ifMatch: ifMatch ?? undefined };
  if (method === "DELETE") return (await engine.delete({ ...request, force: FORCE.test(path) })) ? undefined : {};
  // An action's reply may be a credential, so it goes no further. Only a dry run leaves no operation of its own.
  if (method === "POST")
    return engine.invoke({ ...request, action, body }).then((result) => ("isDryRun" in result ? {} : undefined));
  return void (await engine.write({ ...request, method, body }));
}

function readTarget(types: Registry, method: string, path: string): { id: ResourceId; action: string } {
  const plain = method === "DELETE" ? path.replace(FORCE, "") : path;
  const { resource, rest } = readPath(types, plain.split("/").filter(Boolean));
  if (resource && rest.length === (method === "POST" ? 1 : 0)) return { id: resource, action: rest[0] ?? "" };
  const problem = `id must be a resource's id${method === "POST" ? ", followed by / and an action" : ""}.`;
  throw new FleetsyncError("InvalidResourceId", { problem, target: "id" });
}

/** What the request is about, as far as that can be read. Text that is not a resource id is never repeated. */
function describe(types: Registry, message: JsonObject): { resource: { id: string; type: string }; verb: string } {
  const method = typeof message.method === "string" ? message.method.toUpperCase() : "";
  const verbOf = (action: string): string => (method === "POST" ? action : method === "DELETE" ? "delete" : "write");
  try {
    const { id, action } = readTarget(types, method, typeof message.id === "string" ? message.id : "");
    return { resource: id, verb: verbOf(/^(write|delete)$/.test(action) ? "unknown" : excerpt(action, 80)) };
  } catch {
    return { resource: { id: "/", type: "unknown" }, verb: verbOf("unknown") };
  }
}
