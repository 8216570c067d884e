import type { Field } from "./fields.ts";

/** A value of an ExternalSecret, and what a template does to it first. */
export interface Operand {
  name: string;
  path?: string;
  base64?: boolean;
}

/** Gives what fleetsync's templates call the value, or nothing if there is no such value. */
export type Resolve = (operand: Operand) => string | undefined;

/** A key is made from a template, or from half of a certificate. */
export type Translated = { template: string } | { sourcePath: string };

const ACTION = /\{\{(-\s)?(.*?)(\s-)?\}\}/gs;
const FILTERS = new Map([
  ["b64enc", "base64"],
  ["trim", "trim"],
  ["toJson", "json"],
  ["quote", "json"],
  ["urlquery", "urlencode"],
]);
const CAVEATS = new Map([
  ["toJson", "uses toJson. Unlike it, the filter json leaves < > & as they are, and a JSON number without quotes"],
  ["quote", "uses quote. Unlike it, the filter json escapes as JSON does, and leaves a JSON number without quotes"],
  ["urlquery", "uses urlquery. Unlike it, the filter urlencode writes a space as %20, not +"],
]);
const HALVES = new Map([
  ["pkcs12cert", "tls.crt"],
  ["pkcs12key", "tls.key"],
  ["pkcs12cert|pemCertificate", "tls.crt"],
  ["pkcs12key|pemPrivateKey", "tls.key"],
  ['filterPEM "CERTIFICATE"', "tls.crt"],
  ['filterPEM "PRIVATE KEY"', "tls.key"],
]);

/** `.a`, `index . "a"` or `(.a | fromJson).b.c`, and then the functions that it is piped through. */
const PIPELINE =
  /^(?:\.(\w+)|index \. "([^"]+)"|\( ?(?:\.(\w+) ?\| ?fromJson|fromJson \.(\w+)) ?\)\.([\w.]+)) ?(?:\|(.*))?$/;

function readAction(inner: string): { operand: Operand; functions: string[] } | undefined {
  const [, plain, indexed, piped, called, path, rest] = PIPELINE.exec(inner.trim().replace(/\s+/g, " ")) ?? [];
  const name = plain ?? indexed ?? piped ?? called;
  const functions = (rest?.split("|") ?? []).map((word) => word.trim()).filter((word) => word !== "toString");
  const base64 = functions[0] === "b64dec";
  return name === undefined
    ? undefined
    : { operand: { name, path, base64 }, functions: functions.slice(base64 ? 1 : 0) };
}

/** Translates the Go templates that only substitute values. For any other it reports a fault. */
export function translateTemplate(field: Field, resolve: Resolve): Translated | undefined {
  const text = field.text() ?? "";
  // Each '{{' after the last '}}' would be searched to the end of the text.
  const actions = text.slice(0, text.lastIndexOf("}}") + 2).matchAll(ACTION);
  const trimmed = text.trim();
  let template = "";
  let position = 0;
  for (const { 0: whole, 1: trimsBefore, 2: inner = "", 3: trimsAfter, index } of actions) {
    const before = text.slice(position, index);
    template += trimsBefore ? before.trimEnd() : before;
    position = index + whole.length;
    if (trimsAfter) position = text.length - text.slice(position).trimStart().length;

    // Only the line is named, because a template may hold a value in clear.
    const at = (): string => `on its line ${text.slice(0, index).split("\n").length}`;
    const action = readAction(inner);
    if (!action) return field.fault(`has logic ${at()}, and fleetsync's templates only substitute values`);
    const { operand, functions } = action;
    const half = trimmed === whole && !operand.path ? HALVES.get(functions.join("|")) : undefined;
    const reference = resolve(half ? { name: operand.name } : operand);
    if (!reference)
      return field.fault(`uses '${operand.name}' ${at()} in a way that cannot be traced to one vault secret`);
    if (half) {
      field.note(`becomes ${half} of the certificate, with the whole chain in tls.crt. The bytes may differ`);
      return { sourcePath: `${reference}/${half}` };
    }
    const unknown = functions.find((name) => !FILTERS.has(name))?.split(" ")[0];
    if (unknown !== undefined)
      return field.fault(`uses the function '${unknown}' ${at()}, which fleetsync does not have`);
    for (const caveat of functions.flatMap((name) => CAVEATS.get(name) ?? [])) field.note(caveat);
    template += `{{ ${[reference, ...functions.map((name) => FILTERS.get(name))].join(" | ")} }}`;
  }
  return { template: template + text.slice(position) };
}
