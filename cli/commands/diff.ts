import type { ErrorBody } from "../../shared/common/errors.ts";
import { isObject, sameJson } from "../../shared/common/json.ts";
import type { PlannedChange } from "../../shared/engine/index.ts";
import { labelOf } from "../client/kinds.ts";
import { Service } from "../client/service.ts";
import { printData, say, type Format, type Line } from "../client/terminal.ts";
import { readManifests } from "../manifests/manifest.ts";
import { isRefusal, plan, whatIf, writesBefore, type Step } from "../manifests/plan.ts";

export interface DiffOptions {
  filename: string[];
  output: Format;
}

interface FieldChange {
  field: string;
  from?: unknown;
  to?: unknown;
  writeOnly?: true;
}

interface Difference {
  id: string;
  action: Step["action"];
  fields: FieldChange[];
  /** What would happen in the clusters. */
  changes: PlannedChange[];
  /** Why it would not work. */
  error?: ErrorBody;
}

export async function diff({ filename, output }: DiffOptions): Promise<void> {
  const input = await readManifests(filename);
  const service = new Service();
  const steps = await plan(service, input);
  const earlier = writesBefore(steps, { withChildren: true });

  async function examine(step: Step): Promise<Difference> {
    const { id, type, action, before, after, writeOnlyChanges } = step;
    const sealed = writeOnlyChanges.map((field): FieldChange => ({ field, writeOnly: true }));
    const difference = { id: id.id, action, fields: [...changedFields(before, after, ""), ...sealed], changes: [] };
    const first = earlier(step);
    // An unchanged sync still acts on a change of its class.
    if (!type.api.whatIf || (action === "none" && first.length === 0)) return difference;
    try {
      return { ...difference, changes: (await whatIf(service, step, first)).changes };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return { ...difference, error: error.toBody() };
    }
  }

  const examined = await Promise.all(steps.map(async (step) => ({ step, difference: await examine(step) })));
  const found = examined.filter(
    ({ difference: { action, changes, error } }) => action !== "none" || changes.length > 0 || error,
  );
  if (output === "table") say(found.flatMap(({ step, difference }) => describe(labelOf(step.id), difference)));
  else
    printData(
      found.map(({ difference }) => difference),
      output,
    );
  if (found.length > 0) process.exitCode = found.some(({ difference }) => difference.error) ? 1 : 2;
}

function changedFields(from: unknown, to: unknown, field: string): FieldChange[] {
  if (sameJson(from, to)) return [];
  const [had, has] = [from ?? {}, to ?? {}];
  if (!isObject(had) || !isObject(has) || (field && sameJson(had, has))) {
    return field === "properties" ? [] : [{ field, from, to }];
  }
  const [old, wanted] = [new Map(Object.entries(had)), new Map(Object.entries(has))];
  return [...new Set([...wanted.keys(), ...old.keys()])].flatMap((key) =>
    changedFields(old.get(key), wanted.get(key), field ? `${field}.${key}` : key),
  );
}

function describe(label: string, { action, fields, changes, error }: Difference): Line[] {
  const heading = { create: "would be created", update: "would be updated", none: "is affected" }[action];
  return [
    { text: `${label} ${heading}`, tone: "strong" },
    ...fields.flatMap(describeField),
    ...changes.map(describeChange),
    ...(error ? [{ text: `  ! The dry run failed: ${error.code}: ${error.message}`, tone: "bad" } as const] : []),
  ];
}

function describeField({ field, from, to, writeOnly }: FieldChange): Line[] {
  if (writeOnly) return [{ text: `  ~ ${field}: (write-only, not shown)`, tone: "busy" }];
  const side = (sign: "-" | "+", value: unknown, other: unknown): Line[] => {
    if (value === undefined) return [];
    const tone = sign === "+" ? "good" : "bad";
    const whole = [`  ${sign} ${field}: ${JSON.stringify(value)}`];
    const lines = typeof value === "string" && value.includes("\n") ? changedLines(value, other) : undefined;
    const texts = lines?.length ? [`  ${sign} ${field}:`, ...lines.map((line) => `  ${sign}     ${line}`)] : whole;
    return texts.map((text) => ({ text, tone }));
  };
  return [...side("-", from, to), ...side("+", to, from)];
}

/** From the first line that differs to the last, with one line around them. */
function changedLines(text: string, other: unknown): string[] {
  const lines = text.trimEnd().split("\n");
  const others = typeof other === "string" ? other.trimEnd().split("\n") : [];
  const first = lines.findIndex((line, index) => line !== others[index]);
  const last = lines.findLastIndex((line, index) => line !== others[index + others.length - lines.length]);
  return first < 0 ? lines.slice(-1) : lines.slice(Math.max(first - 1, 0), Math.max(last, first) + 2);
}

function describeChange({ action, target, keys, restarts }: PlannedChange): Line {
  const ofKeys = keys?.length ? `keys ${keys.join(", ")}` : keys && "no value changes";
  const details = [ofKeys, restarts?.length && `restarts ${restarts.join(", ")}`].filter(Boolean);
  return { text: `  > ${action} ${target}${details.length > 0 ? `: ${details.join("; ")}` : ""}`, tone: "busy" };
}
