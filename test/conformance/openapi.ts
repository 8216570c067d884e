// Reads Azure's OpenAPI 2.0 files: their operations, their examples, and their schemas as strict JSON Schema.
import { readFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { Ajv } from "ajv";
import formats from "ajv-formats";

export interface Example {
  /** The file's name without `.json`. */
  name: string;
  /** By name in lower case, because examples do not always spell one as its operation does. */
  parameters: Record<string, any>;
}

export interface SpecOperation {
  id: string;
  method: string;
  /** With `{parameters}`. */
  path: string;
  bodyParameter?: string;
  examples: Example[];
  statuses: number[];
  /** What is wrong with a reply's body, as `path: fault`. A field that the API lacks or keeps secret is a fault. */
  faults(status: number | "default", body: unknown): string[];
}

const ajv = new Ajv({ allErrors: true, strict: false, unicodeRegExp: false, logger: false });
formats.default(ajv);

const documents = new Map<string, any>();

function load(file: string) {
  if (!documents.has(file)) documents.set(file, JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, "")));
  return documents.get(file);
}

function follow(node: any, file: string): [node: any, file: string] {
  if (!node.$ref) return [node, file];
  const { $ref, ...beside } = node;
  const [path, pointer = ""] = $ref.split("#");
  const target = path ? resolve(dirname(file), path) : file;
  const steps: string[] = pointer.split("/").filter(Boolean);
  return follow({ ...steps.reduce((found, step) => found[step], load(target)), ...beside }, target);
}

/** Errors nest without end, so references are followed only this deep. */
const MAX_DEPTH = 14;

function toJsonSchema(given: any, givenFile: string, depth = 0): any {
  if (depth > MAX_DEPTH) return {};
  const [node, file] = follow(given, givenFile);
  if (node["x-ms-secret"]) return { type: "null" };
  const convert = (child: any) => toJsonSchema(child, file, depth + 1);
  const parts = (node.allOf ?? []).map(convert);
  const own = Object.entries(node.properties ?? {}).map(([name, child]) => [name, convert(child)]);
  const properties = Object.assign({}, ...parts.map((part: any) => part.properties), Object.fromEntries(own));
  // Some APIs declare only the terminal states, although ARM's contract has every provider show busy ones.
  delete properties.provisioningState?.enum;
  const { type, format, pattern, minLength, maxLength, minimum, maximum, minItems, items, additionalProperties } = node;
  return {
    ...{ type, format, pattern, minLength, maxLength, minimum, maximum, minItems, properties },
    ...(node.enum && { enum: node["x-nullable"] ? [...node.enum, null] : node.enum }),
    ...(type && node["x-nullable"] && { nullable: true }),
    required: [...new Set([...(node.required ?? []), ...parts.flatMap((part: any) => part.required ?? [])])],
    items: items && convert(items),
    additionalProperties:
      typeof additionalProperties === "object"
        ? convert(additionalProperties)
        : (additionalProperties ?? Object.keys(properties).length === 0),
  };
}

export function readOperations(file: string): SpecOperation[] {
  return Object.entries<any>(load(file).paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods).map(([method, operation]) => ({
      id: operation.operationId,
      method: method.toUpperCase(),
      path,
      bodyParameter: (operation.parameters ?? [])
        .map((parameter: any) => follow(parameter, file)[0])
        .find((parameter: any) => parameter.in === "body")
        ?.name.toLowerCase(),
      examples: Object.values<any>(operation["x-ms-examples"] ?? {}).map((link) => {
        const [{ parameters }, exampleFile] = follow(link, file);
        const lowered = Object.entries(parameters).map(([name, value]) => [name.toLowerCase(), value]);
        return { name: basename(exampleFile, ".json"), parameters: Object.fromEntries(lowered) };
      }),
      statuses: Object.keys(operation.responses).map(Number).filter(Boolean),
      faults(status: number | "default", body: unknown) {
        const schema = operation.responses[status]?.schema;
        if (!schema || body === undefined) return schema && status !== 202 ? [": has no body"] : [];
        const check = ajv.compile(JSON.parse(JSON.stringify(toJsonSchema(schema, file))));
        return (check(body) ? [] : check.errors!).map(({ instancePath, params, message }) => {
          const where = instancePath
            .replace(/^\/value\/\d+/, "")
            .slice(1)
            .replaceAll("/", ".");
          const extra = params.additionalProperty;
          return extra ? `${[where, extra].filter(Boolean).join(".")}: is not in the API` : `${where}: ${message}`;
        });
      },
    })),
  );
}
