import { FleetsyncError } from "../common/errors.ts";
import { sameText, splitPath, type ResourceId, type Scope, type SplitPath } from "../common/resource-id.ts";
import { methodNotAllowed, requireRight, type Registry } from "../engine/index.ts";
import {
  empty,
  invalidParameter,
  json,
  noRoute,
  pageRequest,
  pageResponse,
  queryParameter,
  type Exchange,
} from "./exchange.ts";
import { resultResponse, statusResponse } from "./operations.ts";
import { handleAction, handleResource, resourceRequest } from "./resources.ts";

/** Official clients send doubled slashes, both at the start and inside a path, so empty segments are dropped. */
function pathSegments(path: string): string[] {
  try {
    return path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    throw new FleetsyncError("InvalidResourceId", { problem: "The path has a malformed percent escape." });
  }
}

/** Only an extension can be directly under a subscription: every other type lives in a group. */
export function readPath(types: Registry, segments: readonly string[]): SplitPath {
  const path = splitPath(segments, types.spelling);
  if (!path.resource || path.resource.group || types.find(path.resource.type)?.api.extends) return path;
  const problem = `The resource type '${path.resource.type}' is served only in a resource group.`;
  throw new FleetsyncError("InvalidResourceType", { problem, status: 404 });
}

/** Everything under `/subscriptions`. */
export async function routeArm(exchange: Exchange): Promise<Response> {
  const { engine, url, request } = exchange;
  const path = readPath(engine.types, pathSegments(url.pathname));
  const { scope, resource, rest } = path;
  if (rest.length === 0) return resource ? handleResource(exchange, resource) : describeScope(exchange, scope);

  const collection = collectionType(engine.types, path);
  const [action] = rest;
  if (request.method === "POST" && resource && action && rest.length === 1 && !collection) {
    return handleAction(exchange, resource, action);
  }
  if (request.method !== "GET") throw collection ? methodNotAllowed(request.method) : noRoute();
  if (!collection) return resource ? readBelow(exchange, resource, rest) : readInScope(exchange, scope, rest);
  const list = { type: collection, scope, parent: resource, apiVersion: queryParameter(url, "api-version") };
  return pageResponse(url, await engine.list({ ...list, ...pageRequest(url), caller: exchange.caller }));
}

function collectionType(types: Registry, { resource, rest }: SplitPath): string | undefined {
  if (rest.length === 3 && sameText(rest[0], "providers")) return `${rest[1]}/${rest[2]}`;
  return resource && rest.length === 1 ? types.spelling(`${resource.type}/${rest[0]}`) : undefined;
}

async function readBelow(exchange: Exchange, resource: ResourceId, rest: string[]): Promise<Response> {
  const { engine, caller, url } = exchange;
  const [word, operationId] = rest;
  if (rest.length === 2 && operationId && sameText(word, "operations")) {
    return statusResponse(await engine.operation({ operationId, within: resource.id, caller }));
  }
  const view = await engine.view({ ...resourceRequest(exchange, resource), path: rest, query: url.searchParams });
  if (!view) throw noRoute();
  return json(200, view.body);
}

async function readInScope(exchange: Exchange, scope: Scope, rest: string[]): Promise<Response> {
  const { engine, caller, url } = exchange;
  const [first, , kind, operationId] = rest;
  if (rest.length === 1 && sameText(first, "resources")) {
    return pageResponse(url, await engine.listTracked({ scope, caller, only: typeFilter(url), ...pageRequest(url) }));
  }
  if (rest.length !== 4 || !operationId || !sameText(first, "providers")) throw noRoute();
  const about = { operationId, within: scope.id, caller };
  if (sameText(kind, "operationStatuses")) return statusResponse(await engine.operation(about));
  if (sameText(kind, "operationResults")) return resultResponse(exchange, await engine.operation(about));
  throw noRoute();
}

function typeFilter(url: URL): string | undefined {
  const filter = queryParameter(url, "$filter");
  const type = filter && /^resourceType eq '([^']+)'$/i.exec(filter.trim())?.[1];
  if (filter && !type) throw invalidParameter("$filter", "must have the form: resourceType eq '{type}'");
  return type || undefined;
}

/** Any well-formed group exists, so a script that first creates its group works unchanged, and nothing is stored. */
function describeScope({ request, caller }: Exchange, { id, subscription, group }: Scope): Response {
  if (group) requireRight(caller, request.method === "PUT" ? "write" : "read", id);
  if (request.method === "HEAD") return empty(204);
  if (request.method !== "GET" && !(request.method === "PUT" && group)) throw methodNotAllowed(request.method);
  if (group === undefined) return json(200, { id, subscriptionId: subscription, state: "Enabled" });
  const type = "Microsoft.Resources/resourceGroups";
  return json(200, { id, name: group, type, location: "global", properties: { provisioningState: "Succeeded" } });
}

/** `GET /providers/{namespace}/operations`: what can be done with that namespace's types. */
export function listProviderOperations(types: Registry, namespace: string): Response {
  const value = types.all.flatMap(({ type, api: { actions = {} } }) => {
    const [provider, ...resource] = type.split("/");
    const verbs = ["read", "write", "delete", ...Object.keys(actions).map((name) => `${name}/action`)];
    return (sameText(provider, namespace) ? verbs : []).map((operation) => ({
      name: `${type}/${operation}`,
      isDataAction: false,
      display: { provider, resource: resource.join("/"), operation, description: `${operation} on ${type}` },
    }));
  });
  if (value.length === 0) throw noRoute();
  return json(200, { value });
}
