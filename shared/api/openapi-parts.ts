import type { JsonObject } from "../common/json.ts";
import type { Schema } from "./json-schema.ts";

export const TEXT: Schema = { type: "string" };
export const TIME: Schema = { type: "string", format: "date-time" };
export const TEXTS: Schema = { type: "array", items: TEXT };

export function ref(name: string): Schema {
  return { $ref: `#/components/schemas/${name}` };
}

export function object(properties: Record<string, Schema>, ...required: string[]): Schema {
  return { type: "object", properties, required };
}

export function pageOf(items: Schema): Schema {
  return object({ value: { type: "array", items }, nextLink: TEXT }, "value");
}

export function content(schema: Schema): JsonObject {
  return { content: { "application/json": { schema } } };
}

export function reply(description: string, schema?: Schema): JsonObject {
  return { description, ...(schema && content(schema)) };
}

export function query(name: string, schema: Schema, more: JsonObject = {}): JsonObject {
  return { name, in: "query", schema, ...more };
}

export const SUBSCRIPTION = "/subscriptions/{subscriptionId}";
export const GROUP = `${SUBSCRIPTION}/resourceGroups/{resourceGroupName}`;

export const FILTER = query("$filter", TEXT);
export const PAGING = [query("$top", { type: "integer", minimum: 1 }), query("$skipToken", TEXT)];

/** Every `{name}` in the path is declared. */
export function pathItem(path: string, operations: JsonObject): [string, JsonObject] {
  const parameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: TEXT,
    ...(name === "scope" && {
      description: "The id of what it applies to, with its slashes unescaped.",
      "x-ms-skip-url-encoding": true,
    }),
  }));
  return [path, { parameters, ...operations }];
}

/** `operationId` is the group and the verb, as in Azure's own specifications. */
export function operation(
  operationId: string,
  summary: string,
  responses: Record<number, JsonObject>,
  more: JsonObject = {},
): JsonObject {
  const tags = operationId.split("_").slice(0, 1);
  return {
    operationId,
    summary,
    tags,
    ...more,
    responses: { ...responses, default: reply("A refusal.", ref("Error")) },
  };
}
