import type { FieldChange } from "../../shared/common/changed-fields.ts";
import type { Line } from "../client/terminal.ts";

export function describeField({ field, from, to, writeOnly }: FieldChange): Line[] {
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
