// Parses and renders a sync's `templates`: text with `{{ name.path | filter }}` placeholders, and no logic.

import { LRUCache } from "lru-cache";
import { FleetsyncError, invalidField } from "../../../common/errors.ts";
import { FILTERS, isFilter, type FilterName } from "./filters.ts";
import { basePath, type ClassObject } from "./class-objects.ts";
import { takeProperty, type Piece } from "./property.ts";
import { MAX_SECRET_BYTES } from "./render.ts";

const MAX_FILTERS = 8;
const REFERENCE = /^[-\w][^\s{}()"'|]{0,499}$/;
/** In a run of braces the last two open the placeholder, so that it may follow JSON's own brace. */
const OPENING = /\{\{(?!\{)/g;
const LITERAL_OPENING = '"{{"';

interface Placeholder {
  /** An object's name, and after a dot perhaps a path. */
  reference: string;
  filters: FilterName[];
  offset: number;
}

/** A placeholder whose object has been found. */
export interface Slot {
  object: ClassObject;
  path?: string;
  filters: readonly FilterName[];
}

/** How one key is made: text, and slots to fill. */
export interface Template {
  key: string;
  parts: readonly (string | Slot)[];
}

/** `problem` continues a sentence that begins with the template's field. */
export type ParsedTemplate = { parts: (string | Placeholder)[]; problem?: string };

const parsed = new LRUCache<string, ParsedTemplate>({
  maxSize: 8_000_000,
  sizeCalculation: (_, text) => text.length + 200,
  memoMethod: (text) => parse(text),
});

export function parseTemplate(text: string): ParsedTemplate {
  return parsed.memo(text);
}

function parse(text: string): ParsedTemplate {
  const parts: ParsedTemplate["parts"] = [];
  let position = 0;
  for (const { index: offset } of text.matchAll(OPENING)) {
    if (offset < position) continue;
    const end = text.indexOf("}}", offset + 2);
    const part = end < 0 ? { problem: "a '{{' that is never closed" } : readPlaceholder(text.slice(offset + 2, end));
    if (typeof part !== "string" && "problem" in part) {
      return { parts: [], problem: `has ${part.problem} ${positionIn(text, offset)}` };
    }
    parts.push(text.slice(position, offset), typeof part === "string" ? part : { ...part, offset });
    position = end + 2;
  }
  return { parts: [...parts, text.slice(position)] };
}

function readPlaceholder(inner: string): string | Omit<Placeholder, "offset"> | { problem: string } {
  if (inner.trim() === LITERAL_OPENING) return "{{";
  const [reference = "", ...filters] = inner.split("|").map((word) => word.trim());
  if (!REFERENCE.test(reference)) return { problem: "something other than {{ name }} or {{ name.path | filter }}" };
  if (filters.length > MAX_FILTERS) return { problem: `more than ${MAX_FILTERS} filters` };
  if (filters.every(isFilter)) return { reference, filters };
  const unknown = filters.find((name) => !isFilter(name))?.slice(0, 40);
  return { problem: `the unknown filter '${unknown}' (there are ${Object.keys(FILTERS).join(", ")})` };
}

function positionIn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}

export function placeholdersOf(text: string): Placeholder[] {
  return parseTemplate(text).parts.filter((part) => typeof part !== "string");
}

/** The names that templates use, in lower case, where they name vault secrets directly. Those have no dots. */
export function templateNames(templates: Readonly<Record<string, string>> = {}): string[] {
  const references = Object.values(templates).flatMap(placeholdersOf);
  return [...new Set(references.map(({ reference }) => reference.toLowerCase().replace(/\..*/, "")))];
}

/** Joins templates with the objects that they name. `field` is where the templates are, for an error. */
export function bindTemplates(
  templates: Readonly<Record<string, string>> | undefined,
  objects: readonly ClassObject[],
  field: string,
): Template[] {
  if (!templates) return [];
  const byName = new Map(objects.map((object) => [basePath(object).toLowerCase(), object]));
  return Object.entries(templates).map(([key, text]) => {
    const { parts, problem } = parseTemplate(text);
    if (problem) throw invalidField(`${field}.${key}`, problem);
    const bind = ({ reference, filters, offset }: Placeholder): Slot => {
      const found = lookUp(reference, byName);
      if (found) return { ...found, filters };
      const known = objects.slice(0, 20).map(basePath).join(", ") || "none";
      const where = positionIn(text, offset);
      throw invalidField(`${field}.${key}`, `has the unknown name '${reference}' ${where}. The names are: ${known}`);
    };
    return { key, parts: parts.map((part) => (typeof part === "string" ? part : bind(part))) };
  });
}

/** An alias may have dots in it, so the longest name that fits wins. */
function lookUp(reference: string, byName: ReadonlyMap<string, ClassObject>): Omit<Slot, "filters"> | undefined {
  for (let end = reference.length; end > 0; end = reference.lastIndexOf(".", end - 1)) {
    const object = byName.get(reference.slice(0, end).toLowerCase());
    if (object) return { object, path: end < reference.length ? reference.slice(end + 1) : undefined };
  }
  return undefined;
}

export function objectsIn({ parts }: Template): ClassObject[] {
  return [...new Set(parts.flatMap((part) => (typeof part === "string" ? [] : part.object)))];
}

/** What the templates of one Secret may still put out, together. */
export class OutputBudget {
  #bytesLeft = MAX_SECRET_BYTES;

  check(key: string, { length }: Buffer): void {
    if (length <= this.#bytesLeft) return;
    throw new FleetsyncError("SecretTooLarge", {
      problem: `The template '${key}' takes the Secret past ${MAX_SECRET_BYTES} bytes.`,
      remedy: "Spread the keys over several Secrets.",
    });
  }

  spend(key: string, bytes: Buffer): Buffer {
    this.check(key, bytes);
    this.#bytesLeft -= bytes.length;
    return bytes;
  }
}

/** Values are put in as they are, and never read as templates themselves. `subject` names a value in an error. */
export function renderTemplate(
  { key, parts }: Template,
  valueOf: (object: ClassObject) => { bytes: Buffer; subject: string },
  budget = new OutputBudget(),
): Buffer {
  const fill = ({ object, path, filters }: Slot): Buffer => {
    const { bytes, subject } = valueOf(object);
    let piece: Piece = path === undefined ? { bytes } : takeProperty(bytes, path, subject);
    for (const name of filters) {
      piece = { bytes: Buffer.from(FILTERS[name](piece, subject)) };
      budget.check(key, piece.bytes);
    }
    return piece.bytes;
  };
  return Buffer.concat(
    parts.map((part) => budget.spend(key, typeof part === "string" ? Buffer.from(part) : fill(part))),
  );
}
