import fc from "fast-check";
import { expect, test } from "vitest";
import { durationMs } from "../../shared/delivery/flux/spec/duration.ts";
import { forAll, withoutHanging } from "./check.ts";
import { editedText, oddText } from "./inputs.ts";

const WEEK_MS = 7 * 86_400_000;
const amount = (max: number) => fc.option(fc.nat(max), { nil: undefined, freq: 2 });
const durations = fc.tuple(amount(9), amount(200), amount(100), amount(1000)).map(([d, h, m, s]) => {
  const part = (count: number | undefined, unit: string) => (count === undefined ? "" : count + unit);
  const time = part(h, "H") + part(m, "M") + part(s, "S");
  const ms = 1000 * ((s ?? 0) + 60 * ((m ?? 0) + 60 * ((h ?? 0) + 24 * (d ?? 0))));
  return { text: `P${part(d, "D")}${time && "T"}${time}`, ms };
});

test("a duration is the sum of its parts, if that is more than nothing and at most a week", async () => {
  await forAll(durations, 300, ({ text, ms }) =>
    expect(durationMs(text)).toBe(ms > 0 && ms <= WEEK_MS ? ms : undefined),
  );
});

test("nothing but a duration within those bounds is taken for one", async () => {
  const insertion = fc.oneof(oddText, fc.constantFrom(..."PTDHMSWY09.-e"));
  const texts = durations.map(({ text }) => text);
  await forAll(editedText(texts, insertion), 300, (text) => {
    const ms = withoutHanging(() => durationMs(text));
    if (ms === undefined) return;
    expect(text).toMatch(/^P[\d.DTHMS]+[DHMS]$/);
    expect(ms > 0 && ms <= WEEK_MS).toBe(true);
  });
});
