// The part of the OpenAPI document that is the same for any set of types: signing in, scopes and providers.

import type { JsonObject } from "../common/json.ts";
import type { Schema } from "./json-schema.ts";
import {
  content,
  FILTER,
  GROUP,
  object,
  operation,
  pageOf,
  PAGING,
  pathItem,
  query,
  ref,
  reply,
  SUBSCRIPTION,
  TEXT,
  TEXTS,
  TIME,
} from "./openapi-parts.ts";

const TAGS: Schema = { type: "object", additionalProperties: TEXT };
const READ_ONLY_TEXT: Schema = { ...TEXT, readOnly: true };

export const CLOUD_SCHEMAS: Record<string, Schema> = {
  Endpoints: object({
    name: TEXT,
    resourceManager: TEXT,
    authentication: object({ loginEndpoint: TEXT, audiences: TEXTS }),
    suffixes: object({ keyVaultDns: TEXT }),
  }),
  Tenant: object({ id: TEXT, tenantId: TEXT, tenantCategory: TEXT }),
  Subscription: object({ id: TEXT, subscriptionId: TEXT, tenantId: TEXT, displayName: TEXT, state: TEXT }),
  Location: object({ id: TEXT, name: TEXT, displayName: TEXT }),
  Provider: object({
    ...{ id: TEXT, namespace: TEXT, registrationState: TEXT, registrationPolicy: TEXT },
    resourceTypes: {
      type: "array",
      items: object({ resourceType: TEXT, apiVersions: TEXTS, locations: TEXTS, capabilities: TEXT }),
    },
  }),
  ResourceGroup: object({
    ...{ id: READ_ONLY_TEXT, name: READ_ONLY_TEXT, type: READ_ONLY_TEXT, location: TEXT, tags: TAGS, managedBy: TEXT },
    properties: { ...object({ provisioningState: TEXT }), readOnly: true },
  }),
  ResourceSummary: object({
    ...{ id: TEXT, name: TEXT, type: TEXT, location: TEXT, tags: TAGS },
    ...{ createdTime: TIME, changedTime: TIME, provisioningState: TEXT },
  }),
};

export function cloudPaths(): [string, JsonObject][] {
  const one = (name: string): Record<number, JsonObject> => ({ 200: reply("It.", ref(name)) });
  const list = (id: string, name: string, parameters: JsonObject[] = []): JsonObject => ({
    get: operation(
      id,
      "Lists those that the caller may see.",
      { 200: reply("A page.", pageOf(ref(name))) },
      { parameters },
    ),
  });
  const ofResources = [FILTER, query("$expand", TEXT), ...PAGING];
  const groupBody = { requestBody: content(ref("ResourceGroup")) };
  const provider = `${SUBSCRIPTION}/providers/{namespace}`;
  return [
    pathItem("/metadata/endpoints", {
      get: operation("Cloud_GetEndpoints", "Says where to sign in.", one("Endpoints"), { security: [] }),
    }),
    pathItem("/tenants", list("Tenants_List", "Tenant")),
    pathItem("/subscriptions", list("Subscriptions_List", "Subscription")),
    pathItem(SUBSCRIPTION, { get: operation("Subscriptions_Get", "Reads one.", one("Subscription")) }),
    pathItem(`${SUBSCRIPTION}/locations`, list("Subscriptions_ListLocations", "Location")),
    pathItem(`${SUBSCRIPTION}/providers`, list("Providers_List", "Provider")),
    pathItem(provider, { get: operation("Providers_Get", "Reads a namespace's types.", one("Provider")) }),
    pathItem(`${provider}/register`, {
      post: operation("Providers_Register", "Reads it: every provider is registered.", one("Provider")),
    }),
    pathItem(`${SUBSCRIPTION}/resources`, list("Resources_ListInSubscription", "ResourceSummary", ofResources)),
    pathItem(`${GROUP}/resources`, list("Resources_ListInResourceGroup", "ResourceSummary", ofResources)),
    pathItem(`${SUBSCRIPTION}/resourceGroups`, list("ResourceGroups_List", "ResourceGroup", [FILTER, ...PAGING])),
    pathItem(GROUP, {
      get: operation("ResourceGroups_Get", "Reads one. Any well-formed group exists.", one("ResourceGroup")),
      put: operation("ResourceGroups_CreateOrUpdate", "Sets its location and tags.", one("ResourceGroup"), groupBody),
      patch: operation("ResourceGroups_Update", "Changes them.", one("ResourceGroup"), groupBody),
      delete: operation("ResourceGroups_Delete", "Forgets a group that holds nothing.", { 200: reply("It is done.") }),
    }),
  ];
}
