import type { JsonObject } from "../common/json.ts";
import { isChildType, type ResourceType } from "../engine/index.ts";
import { jsonSchemaOf, type Schema } from "./json-schema.ts";
import { content, operation, pageOf, PAGING, pathItem, query, ref, reply, TEXT } from "./openapi-parts.ts";

const SUBSCRIPTION = "/subscriptions/{subscriptionId}";
const GROUP = `${SUBSCRIPTION}/resourceGroups/{resourceGroupName}`;
const PRECONDITIONS = ["If-Match", "If-None-Match"].map((name) => ({ name, in: "header", schema: TEXT }));
const ACCEPTED = "Accepted. Poll the URL in the header Azure-AsyncOperation.";
const WHAT_IF_OPTIONS: Schema = {
  type: "object",
  description: "A PUT's body with these beside its fields.",
  properties: {
    assume: { type: "array", items: { type: "object", properties: { id: TEXT, apiVersion: TEXT, body: {} } } },
    checkOnly: { type: "boolean" },
  },
};

type PathItem = [string, JsonObject];

export function schemaName({ type }: ResourceType): string {
  return type.replaceAll("/", ".");
}

export function pathsOf(type: ResourceType): PathItem[] {
  const [namespace = "", ...words] = type.type.split("/");
  const steps = words.map((word) => `${word}/{${word.replace(/ies$/, "y").replace(/(?<=ss)es$|(?<!s)s$/, "")}Name}`);
  const tail = `/providers/${namespace}/${steps.join("/")}`;
  const path = (type.api.extends ? "/{scope}" : GROUP) + tail;
  const listIn = (at: string, verb: string): PathItem =>
    pathItem(at.slice(0, at.lastIndexOf("/")), {
      get: operationOn(type, verb, "Lists those that the caller may read.", {
        responses: { 200: reply("A page.", pageOf(ref(schemaName(type)))) },
        parameters: PAGING,
      }),
    });
  return [
    listIn(path, "List"),
    ...(type.api.extends || isChildType(type) ? [] : [listIn(SUBSCRIPTION + tail, "ListBySubscription")]),
    pathItem(path, lifeCycle(type)),
    ...actionsOf(type, path),
    ...Object.keys(type.api.views ?? {}).map((name) =>
      pathItem(`${path}/${name}`, {
        get: operationOn(type, name, `Reads ${name}.`, { responses: { 200: reply("What was asked for.", {}) } }),
      }),
    ),
  ];
}

function lifeCycle(type: ResourceType): JsonObject {
  const resource = ref(schemaName(type));
  return {
    get: operationOn(type, "Get", "Reads one.", { responses: { 200: reply("The resource.", resource) } }),
    put: operationOn(type, "CreateOrUpdate", "Creates or replaces one.", {
      responses: { 200: reply(ACCEPTED, resource), 201: reply(ACCEPTED, resource) },
      parameters: PRECONDITIONS,
      body: resource,
    }),
    ...(type.api.patch !== "none" && {
      patch: operationOn(type, "Update", "Changes one, by a JSON merge patch.", {
        responses: type.api.patch === "sync" ? { 200: reply("The resource.", resource) } : { 202: reply(ACCEPTED) },
        parameters: PRECONDITIONS,
        body: { type: "object" },
      }),
    }),
    delete: operationOn(type, "Delete", "Deletes one.", {
      responses: { 202: reply(ACCEPTED), 204: reply("There was none.") },
      parameters: [...PRECONDITIONS, query("forceDelete", { type: "boolean" })],
    }),
  };
}

function actionsOf(type: ResourceType, path: string): PathItem[] {
  const actions = Object.entries(type.api.actions ?? {}).map(([name, { input, right, apiVersions }]) =>
    pathItem(`${path}/${name}`, {
      post: operationOn(type, name, `Runs ${name}. It needs the right to ${right}.`, {
        responses: { 200: reply("The action's result, or the resource after it.", { type: "object" }) },
        body: jsonSchemaOf(input),
        apiVersions,
      }),
    }),
  );
  const whatIf = operationOn(type, "WhatIf", "Says what a PUT would do, and changes nothing.", {
    responses: { 200: reply("The changes.", ref("WhatIf")) },
    body: { anyOf: [ref(schemaName(type)), WHAT_IF_OPTIONS] },
  });
  return [...actions, pathItem(`${path}/whatIf`, { post: whatIf })];
}

function operationOn(
  type: ResourceType,
  verb: string,
  summary: string,
  parts: {
    responses: Record<number, JsonObject>;
    parameters?: JsonObject[];
    body?: Schema;
    apiVersions?: readonly string[];
  },
): JsonObject {
  const { responses, parameters = [], body, apiVersions = Object.keys(type.api.versions) } = parts;
  const apiVersion = query("api-version", { type: "string", enum: [...apiVersions] }, { required: true });
  return operation(`${schemaName(type)}_${verb}`, summary, responses, {
    parameters: [apiVersion, ...parameters],
    requestBody: body && content(body),
  });
}
