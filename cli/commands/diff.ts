import { changedFields, type FieldChange } from "../../shared/common/changed-fields.ts";
import type { ErrorBody } from "../../shared/common/errors.ts";
import type { Warning } from "../../shared/common/warnings.ts";
import type { PlannedChange } from "../../shared/engine/index.ts";
import { labelOf } from "../client/kinds.ts";
import { Service } from "../client/service.ts";
import { printData, say, warningLines, type Format, type Line } from "../client/terminal.ts";
import { readManifests } from "../manifests/manifest.ts";
import { isRefusal, plan, whatIf, writesBefore, type Step } from "../manifests/plan.ts";
import { describeField } from "./field-changes.ts";

export interface DiffOptions {
  filename: string[];
  output: Format;
}

interface Difference {
  id: string;
  action: Step["action"];
  fields: FieldChange[];
  /** What would happen in the clusters. */
  changes: PlannedChange[];
  warnings?: Warning[];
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
    const difference = { id: id.id, action, fields: [...changedFields(before, after), ...sealed], changes: [] };
    const first = earlier(step);
    // An unchanged sync still acts on a change of its class.
    if (!type.api.whatIf || (action === "none" && first.length === 0)) return difference;
    try {
      const { changes, warnings } = await whatIf(service, step, first);
      return { ...difference, changes, warnings: warnings?.length ? warnings : undefined };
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

function describe(label: string, { action, fields, changes, warnings, error }: Difference): Line[] {
  const heading = { create: "would be created", update: "would be updated", none: "is affected" }[action];
  return [
    { text: `${label} ${heading}`, tone: "strong" },
    ...fields.flatMap(describeField),
    ...changes.map(describeChange),
    ...warningLines(warnings, "  "),
    ...(error ? [{ text: `  ! The dry run failed: ${error.code}: ${error.message}`, tone: "bad" } as const] : []),
  ];
}

function describeChange({ action, target, keys, restarts }: PlannedChange): Line {
  const ofKeys = keys?.length ? `keys ${keys.join(", ")}` : keys && "no value changes";
  const details = [ofKeys, restarts?.length && `restarts ${restarts.join(", ")}`].filter(Boolean);
  return { text: `  > ${action} ${target}${details.length > 0 ? `: ${details.join("; ")}` : ""}`, tone: "busy" };
}
