import type { JsonObject } from "../common/json.ts";
import { parseResourceId } from "../common/resource-id.ts";
import { eTagOf, type Operation } from "../engine/index.ts";
import { empty, json, queryParameter, type Exchange } from "./exchange.ts";

/** Under the subscription, so that the URLs outlive a delete. */
function pathOf(operation: Operation, kind: "operationStatuses" | "operationResults"): string {
  const { subscription, type } = parseResourceId(operation.resourceId);
  return `/subscriptions/${subscription}/providers/${type.split("/")[0]}/${kind}/${operation.id}`;
}

export function pollingHeaders(
  { url }: Exchange,
  operation: Operation,
): { "azure-asyncoperation": string; location: string } {
  const query = `?api-version=${encodeURIComponent(queryParameter(url, "api-version") ?? "")}`;
  return {
    "azure-asyncoperation": url.origin + pathOf(operation, "operationStatuses") + query,
    location: url.origin + pathOf(operation, "operationResults") + query,
  };
}

/** 200 also for a failure: any other status would mean that the operation could not be read. */
export function statusResponse(operation: Operation): Response {
  const { id: name, status, startTime, endTime, error, resourceId, waitingFor, correlationId } = operation;
  const { name: operationName, leftBehind, leftBehindCount } = operation;
  const properties: JsonObject = { operationName, correlationId, waitingFor, leftBehind, leftBehindCount };
  const id = pathOf(operation, "operationStatuses");
  return json(200, { id, name, resourceId, status, startTime, endTime, properties, error });
}

/** 202 until the operation ends, and then what a synchronous call would have answered. */
export async function resultResponse(exchange: Exchange, operation: Operation): Promise<Response> {
  const { engine, caller, url } = exchange;
  const { status, kind, error } = operation;
  if (status === "InProgress") return empty(202, { location: pollingHeaders(exchange, operation).location });
  // Never a 5xx, which clients would retry although the result is final.
  if (status !== "Succeeded") return json(status === "Canceled" ? 409 : 400, { error });
  if (kind === "Delete") return empty(204);
  const apiVersion = queryParameter(url, "api-version");
  const record = await engine.get({ id: parseResourceId(operation.resourceId), apiVersion, caller });
  return json(200, await engine.render(record, apiVersion), { etag: eTagOf(record) });
}
