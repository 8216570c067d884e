import { FleetsyncError } from "../common/errors.ts";
import { isObject } from "../common/json.ts";
import { methodNotAllowed } from "../engine/index.ts";
import {
  empty,
  invalidParameter,
  json,
  pageRequest,
  pageResponse,
  queryParameter,
  readJsonBody,
  type Exchange,
} from "./exchange.ts";
import { refuseFilter } from "./filter.ts";
import { MAX_EVENT_BATCH_BYTES, receiveEvents, type TopicsOf } from "./inbound-events.ts";
import type { RateLimits } from "./rate-limits.ts";

/** `/events`: Key Vault's events in, and fleetsync's own out. */
export async function routeEvents(exchange: Exchange, topicsOf: TopicsOf, limits: RateLimits): Promise<Response> {
  const { engine, request, url, caller, correlationId } = exchange;
  if (request.method === "GET") {
    refuseFilter(url);
    return pageResponse(url, await engine.events({ caller, sinceMs: since(url), ...pageRequest(url) }));
  }
  if (request.method !== "POST") throw methodNotAllowed(request.method);
  const body = await readJsonBody(request, MAX_EVENT_BATCH_BYTES);
  // What is no event at all costs next to nothing, and a batch can hold half a million such items.
  const count = Array.isArray(body) ? body.filter((item) => isObject(item) && isObject(item.data)).length : 1;
  if (count > 1) limits.charge(caller.id, "events", count - 1);
  // Always 200: Event Grid's handshake takes no other status.
  return json(200, await receiveEvents({ engine, topicsOf }, body, correlationId));
}

/** The CloudEvents handshake. It grants nothing, since each delivery needs a token, so it asks for none itself. */
export function allowOrigin(request: Request): Response {
  const target = "WebHook-Request-Origin";
  const origin = request.headers.get(target);
  if (!origin)
    throw new FleetsyncError("MissingRequiredHeader", { problem: `The header ${target} is required.`, target });
  return empty(200, { "webhook-allowed-origin": origin, "webhook-allowed-rate": "*", allow: "GET, POST, OPTIONS" });
}

function since(url: URL): number | undefined {
  const text = queryParameter(url, "since");
  if (text === undefined) return undefined;
  // An unescaped + in an offset arrives as a space.
  const sinceMs = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text.replace(/ (?=\d\d:\d\d$)/, "+")) : NaN;
  if (Number.isNaN(sinceMs)) throw invalidParameter("since", "must be an ISO 8601 time");
  return sinceMs;
}
