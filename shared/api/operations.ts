import type { JsonObject } from "../common/json.ts";
import { parseResourceId } from "../common/resource-id.ts";
import { eTagOf, type Operation } from "../engine/index.ts";
import { empty, json, queryParameter, type Exchange } from "./exchange.ts";

const LONGEST_RETRY_AFTER_SECONDS = 10;

/** Under the subscription, so that the URLs outlive a delete. */
function pathOf(operation: Operation, kind: "operationStatuses" | "operationResults"): string {
  const { subscription, type } = parseResourceId(operation.resourceId);
  return `/subscriptions/${subscription}/providers/${type.split("/")[0]}/${kind}/${operation.id}`;
}

export function pollingHeaders(
  exchange: Exchange,
  operation: Operation,
): { "azure-asyncoperation": string; location: string; "retry-after"?: string } {
  const { url } = exchange;
  const query = `?api-version=${encodeURIComponent(queryParameter(url, "api-version") ?? "")}`;
  return {
    "azure-asyncoperation": url.origin + pathOf(operation, "operationStatuses") + query,
    location: url.origin + pathOf(operation, "operationResults") + query,
    ...retryAfter(exchange, operation),
  };
}

/**
 * Without it, Azure's clients wait 10 to 30 seconds between polls. Most operations take less than a second, which is
 * the least that the header can say, and one that has lasted is polled less often.
 */
function retryAfter({ engine }: Exchange, { status, startTime }: Operation): { "retry-after"?: string } {
  if (status !== "InProgress") return {};
  const ageSeconds = (engine.runtime.nowMs() - Date.parse(startTime)) / 1000;
  return { "retry-after": String(Math.min(Math.max(Math.floor(ageSeconds / 10), 1), LONGEST_RETRY_AFTER_SECONDS)) };
}

/** 200 also for a failure: any other status would mean that the operation could not be read. */
export function statusResponse(exchange: Exchange, operation: Operation): Response {
  const { id: name, status, startTime, endTime, error, resourceId, waitingFor, correlationId } = operation;
  const { name: operationName, leftBehind, leftBehindCount } = operation;
  const properties: JsonObject = { operationName, correlationId, waitingFor, leftBehind, leftBehindCount };
  const id = pathOf(operation, "operationStatuses");
  const body = { id, name, resourceId, status, startTime, endTime, properties, error };
  return json(200, body, retryAfter(exchange, operation));
}

/** 202 until the operation ends, and then what a synchronous call would have answered. */
export async function resultResponse(exchange: Exchange, operation: Operation): Promise<Response> {
  const { engine, caller, url } = exchange;
  const { status, kind, error } = operation;
  if (status === "InProgress") {
    return empty(202, { location: pollingHeaders(exchange, operation).location, ...retryAfter(exchange, operation) });
  }
  // Never a 5xx, which clients would retry although the result is final.
  if (status !== "Succeeded") return json(status === "Canceled" ? 409 : 400, { error });
  if (kind === "Delete") return empty(204);
  const apiVersion = queryParameter(url, "api-version");
  const record = await engine.get({ id: parseResourceId(operation.resourceId), apiVersion, caller });
  return json(200, await engine.render(record, apiVersion), { etag: eTagOf(record) });
}
