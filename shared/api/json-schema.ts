import { z } from "zod";
import { TrackedEnvelope, type ResourceType } from "../engine/index.ts";

export type Schema = z.core.JSONSchema.JSONSchema;

/** What a request may hold. Rules that JSON Schema cannot state are left out, so it never refuses what is valid. */
export function jsonSchemaOf(schema: z.core.$ZodType): Schema {
  const { $schema, ...rest } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      const { def } = zodSchema._zod;
      // A list is often measured first and piped into the schema of its items, which is the part worth showing.
      if (def.type === "pipe" && def.in._zod.def.type === def.out._zod.def.type) {
        Object.assign(jsonSchema, jsonSchemaOf(def.out));
      }
      if (def.type === "string" && hasFlags(zodSchema)) delete jsonSchema.pattern;
      for (const part of [jsonSchema, ...(jsonSchema.allOf ?? [])]) part.pattern &&= portable(part.pattern);
    },
  });
  return rest;
}

/**
 * Tools in other languages compile patterns with their own engines. Python's has no Unicode classes, and Go's cannot look
 * around or count past 1,000. `\p{Cc}` is only ever used inside a class. A pattern that cannot be put plainly is left out.
 */
function portable(pattern: string): string | undefined {
  const plain = pattern.replaceAll("\\p{Cc}", "\\x00-\\x1f\\x7f-\\x9f");
  const counts = [...plain.matchAll(/(\d+)\}/g)].map(([, count]) => Number(count));
  return /\\[pPu]|\(\?[=!<]/.test(plain) || counts.some((count) => count > 1000) ? undefined : plain;
}

/** A pattern in JSON Schema has no way to ignore case. */
function hasFlags({ _zod }: z.core.$ZodType): boolean {
  return (_zod.def.checks ?? []).some(({ _zod: { def } }) => (def as { pattern?: RegExp }).pattern?.ignoreCase);
}

/** The body of a PUT and of a GET, with what the type's declaration adds to its schema. */
export function resourceSchema(type: ResourceType): Schema {
  const body = jsonSchemaOf(type.schema);
  if (type.api.tracked) {
    const envelope = jsonSchemaOf(TrackedEnvelope);
    body.properties = { ...envelope.properties, ...body.properties };
    body.required = [...(envelope.required ?? []), ...(body.required ?? [])];
  }
  const anyId = { id: "", subscription: "", group: "", type: type.type, name: "" };
  const kept = [...(type.fields?.additions ?? []), ...Object.keys(type.fields?.writeOnly ?? {})];
  for (const path of [...Object.keys(type.fields?.defaults?.(anyId) ?? {}), ...kept]) makeOptional(body, path);
  for (const path of kept) edit(body, path, (field) => field && { anyOf: [field, { type: "null" }] });
  for (const path of Object.keys(type.fields?.writeOnly ?? {}))
    edit(body, path, (field) => ({ ...field, writeOnly: true }));
  for (const path of type.fields?.createOnly ?? []) {
    edit(body, path, (field) => field && { ...field, "x-ms-mutability": ["create", "read"] });
  }
  for (const path of ["id", "name", "type", "properties.provisioningState", ...(type.api.eTagInBody ? ["eTag"] : [])]) {
    edit(body, path, () => ({ type: "string", readOnly: true }));
  }
  for (const path of ["systemData", ...(type.fields?.readOnly ?? [])]) edit(body, path, () => ({ readOnly: true }));
  if (!fieldOf(body, "properties")?.required?.length) makeOptional(body, "properties");
  return body;
}

function fieldOf(schema: Schema | undefined, name: string): Schema | undefined {
  const field = schema?.properties?.[name];
  return typeof field === "object" ? field : undefined;
}

function holderOf(body: Schema, path: string): { holder: Schema | undefined; name: string } {
  const names = path.split(".");
  return { name: names.pop() ?? "", holder: names.reduce<Schema | undefined>(fieldOf, body) };
}

function edit(body: Schema, path: string, change: (field: Schema | undefined) => Schema | undefined): void {
  const { holder, name } = holderOf(body, path);
  const field = change(fieldOf(holder, name));
  if (holder && field) holder.properties = { ...holder.properties, [name]: field };
}

function makeOptional(body: Schema, path: string): void {
  const { holder, name } = holderOf(body, path);
  if (holder?.required) holder.required = holder.required.filter((each) => each !== name);
}
