import { z } from "zod";
import { jsonBytes } from "../../../common/json.ts";
import { adopt, deletionPolicy, dnsSubdomain } from "../../../framework/fields.ts";
import { workloadRefs } from "../../workloads/workload.ts";
import { keysNeeded, SECRET_TYPES } from "./secret-types.ts";
import { targetKey } from "./sources.ts";
import { parseTemplate, placeholdersOf } from "./templates.ts";

const MAX_TEMPLATES = 500;
const MAX_PLACEHOLDERS = 500;
const MAX_METADATA_ENTRIES = 64;
/** Kubernetes takes 256 KiB, and fleetsync's own list of keys needs the rest. */
const MAX_ANNOTATION_BYTES = 32 * 1024;
const LABEL_TEXT = /^[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?$/;
const LABEL_RULE = "at most 63 letters, digits and inner '-', '_' and '.'";

export const secretType = z.enum(SECRET_TYPES);

export const property = z.string().min(1).max(500).describe("A dotted path into a JSON value.");

/** Counts first, so that a huge map is refused before any entry is looked at. */
function mapOf(maxEntries: number, key: z.ZodString, value: z.ZodString): z.ZodType<Record<string, string>> {
  return z
    .record(z.string(), z.unknown())
    .refine((map) => Object.keys(map).length <= maxEntries, `must have at most ${maxEntries} entries`)
    .pipe(z.record(key, value));
}

const template = z.string().superRefine((text, context) => {
  const { problem } = parseTemplate(text);
  if (problem) context.addIssue({ code: "custom", message: problem });
});

const templates = mapOf(MAX_TEMPLATES, targetKey, template).refine(
  (texts) => Object.values(texts).flatMap(placeholdersOf).length <= MAX_PLACEHOLDERS,
  { error: `must have at most ${MAX_PLACEHOLDERS} placeholders in all`, when: ({ issues }) => issues.length === 0 },
);

const metadataKey = z
  .string()
  .refine(isQualifiedName, `must be ${LABEL_RULE}, perhaps after a lower-case domain and '/'`)
  .refine((key) => !key.startsWith("fleetsync/"), "must not start with 'fleetsync/', which is fleetsync's own");

function isQualifiedName(key: string): boolean {
  const slash = key.indexOf("/");
  return LABEL_TEXT.test(key.slice(slash + 1)) && (slash < 0 || dnsSubdomain.safeParse(key.slice(0, slash)).success);
}

const labelValue = z.string().refine((text) => text === "" || LABEL_TEXT.test(text), `must be ${LABEL_RULE}`);

/** The fields that secret syncs and placements have in common, to spread into an object's shape. */
export const secretAdditions = {
  adopt,
  deletionPolicy,
  partialSync: z.boolean().default(false).describe("Write the readable keys when others fail."),
  restart: workloadRefs.optional().describe("Workloads to roll once for each change of the data."),
  templates: templates.optional().describe("Keys made from text with {{ name }} or {{ name.path | filter }} in it."),
  secretLabels: mapOf(MAX_METADATA_ENTRIES, metadataKey, labelValue).optional(),
  secretAnnotations: mapOf(MAX_METADATA_ENTRIES, metadataKey, z.string())
    .refine((map) => jsonBytes(map) <= MAX_ANNOTATION_BYTES, `must be at most ${MAX_ANNOTATION_BYTES / 1024} KiB`)
    .optional(),
};

export const find = z
  .strictObject({
    namePrefix: z
      .string()
      .regex(/^[A-Za-z0-9-]{0,127}$/, "must be the start of a secret's name, with no wildcard")
      .optional(),
    tags: mapOf(15, z.string().min(1).max(512), z.string().max(256)).optional(),
  })
  .describe("One key for each enabled vault secret that matches.");

/** For a `superRefine`: no key is made twice, and the type has those it needs. `field` is what maps the `keys`. */
export function checkKeys(
  spec: { secretType: string; field: string; keys: readonly string[]; templates?: Record<string, string> },
  context: z.RefinementCtx,
): void {
  const { field, keys, templates: texts = {} } = spec;
  const twice = keys.find((key) => Object.hasOwn(texts, key));
  if (twice) context.addIssue({ code: "custom", path: ["templates", twice], message: `is also a key in ${field}` });
  const needed = keysNeeded(spec.secretType, (key) => keys.includes(key) || Object.hasOwn(texts, key));
  if (!needed) return;
  context.addIssue({ code: "custom", path: [field], message: `must have ${needed} for a ${spec.secretType} Secret` });
}
