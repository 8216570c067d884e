// HCL has functions, such as `uuidv4()` and `bcrypt()`, that give another result each time that Nomad parses a jobspec.
// The running job would then always look drifted, and each repair would replace its allocations. So a jobspec that calls
// any function is parsed once, and the result is kept until the jobspec or its variables change.

import { gunzipSync, gzipSync } from "node:zlib";
import { isObject } from "../../common/json.ts";
import type { NomadJob } from "../../providers/nomad/jobs.ts";
import type { JobDefinition } from "./jobspec.ts";
import type { JobSource, ParsedJob } from "./schema.ts";

/** With the largest spec beside it, this still fits in a row of the store. */
const MAX_PACKED_BYTES = 256 * 1024;

/** Errs on the side of yes, which costs only some room in the store. */
export function callsFunctions({ jobspec }: JobSource): boolean {
  return typeof jobspec === "string" && !jobspec.trimStart().startsWith("{") && jobspec.includes("(");
}

/** Gives nothing for a job that is too large to keep. */
export function pack(revision: string, definition: JobDefinition): ParsedJob | undefined {
  const packed = gzipSync(JSON.stringify(definition)).toString("base64");
  return packed.length <= MAX_PACKED_BYTES ? { revision, packed } : undefined;
}

export function unpack({ packed }: ParsedJob): JobDefinition {
  return JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as JobDefinition;
}

/**
 * For a job whose parse was not kept, such as one that is being adopted. Where two parses of one jobspec differ, this
 * takes the running job's value, if a third parse could have given it.
 */
export function withRunningValues(first: JobDefinition, second: JobDefinition, job: NomadJob): JobDefinition {
  return merge(first, second, job) as JobDefinition;
}

function merge(first: unknown, second: unknown, running: unknown): unknown {
  if (Array.isArray(first) && Array.isArray(second) && Array.isArray(running)) {
    return first.map((item, index) => merge(item, second[index], counterpartOf(item, index, running)));
  }
  if (isObject(first) && isObject(second) && isObject(running)) {
    const entries = Object.entries(first).map(([key, value]) => [key, merge(value, second[key], running[key])]);
    return Object.fromEntries(entries);
  }
  if (first === second || typeof first !== typeof running || typeof first === "object") return first;
  if (typeof first !== "string") return running;
  return sharesFixedText(first, String(second), String(running)) ? running : first;
}

/** Groups and tasks go by their names, since the running job may have others among them. */
function counterpartOf(item: unknown, index: number, running: readonly unknown[]): unknown {
  const name = isObject(item) ? item.Name : undefined;
  return (name ? running.find((each) => isObject(each) && each.Name === name) : undefined) ?? running[index];
}

/** Whether a text is like two others in all but the words in which those differ. */
function sharesFixedText(first: string, second: string, candidate: string): boolean {
  const [a, b, c] = [wordsOf(first), wordsOf(second), wordsOf(candidate)];
  const fits = (word: string, index: number): boolean => {
    const [other = "", theirs = ""] = [b[index], c[index]];
    return word === other ? theirs === word : theirs.length === word.length || other.length !== word.length;
  };
  return a.length === b.length && a.length === c.length && a.every(fits);
}

/** A UUID or a bcrypt hash is one word, so that no part of it seems fixed by chance. */
function wordsOf(text: string): string[] {
  return text.match(/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\$2a\$\d\d\$[./\w]{53}|[a-z\d]+|[^]/gi) ?? [];
}
