import { InvalidArgumentError } from "commander";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { spanMs } from "../../cli/client/spans.ts";
import { inFull, readEnd } from "../../cli/client/times.ts";
import { timeOrSpan } from "../../cli/program/audit.ts";
import { validate } from "../../shared/common/validate.ts";
import { freezeTimeFields, spanAt } from "../../shared/rollout/freeze-times.ts";
import { forAll, resultOf } from "./check.ts";
import { editedText, editedValue, oddText } from "./inputs.ts";

const NOW_MS = Date.parse("2027-03-27T12:00:00Z");
const FreezeTimes = z.strictObject(freezeTimeFields);

const zone = fc.constantFrom("UTC", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia", "America/St_Johns");

/** The text with some digits changed, so that it keeps its form and only its meaning can be wrong. */
function withOtherDigits(valid: fc.Arbitrary<string>) {
  const digits = fc.array(fc.constantFrom("0", "9", "2", "6", "", "", "", ""), { minLength: 30, maxLength: 30 });
  return fc.tuple(valid, digits).map(([text, others]) => text.replace(/\d/g, (digit, at) => others[at] || digit));
}

const moment = fc.constantFrom("2027-03-28T02:30", "2027-12-31 23:59:59.5z", "9999-12-31T23:59:59-11:30");
const damaged = (valid: fc.Arbitrary<string>) =>
  fc.oneof(valid, withOtherDigits(valid), editedText(valid, fc.oneof(oddText, fc.constantFrom("Z", "[UTC]", "9"))));

test("a freeze's damaged times are refused, or give a span that is yet to end and has its own start in it", async () => {
  const weekly = [
    { days: ["Sat", "sunday"], start: "02:30", end: "24:00" },
    { days: ["Fri"], start: "15:00", end: "06:00" },
  ];
  const times = fc.record(
    { from: damaged(moment), until: damaged(moment), timeZone: zone, weekly: fc.constant(weekly) },
    { requiredKeys: [] },
  );
  const whole = fc.record({ from: moment, timeZone: zone, weekly: fc.constant(weekly) });
  await forAll(fc.oneof(times, editedValue(whole)), 200, (given) => {
    const read = resultOf(() => validate(FreezeTimes, given));
    const span = read && spanAt(read, NOW_MS);
    if (!span) return;
    const startMs = Math.max(span.fromMs, NOW_MS);
    expect(span.untilMs).toBeGreaterThan(startMs);
    expect(spanAt(read, startMs)?.untilMs).toBe(span.untilMs);
  });
});

test("a damaged --until is refused, or is a time to come that can be shown, and that a freeze takes as it is", async () => {
  const texts = damaged(fc.oneof(moment, fc.constantFrom("2h30m", "99999w99999w99999w99999w99999w", "02:30")));
  await forAll(fc.tuple(texts, zone), 300, ([text, timeZone]) => {
    const clock = { nowMs: NOW_MS, timeZone };
    const endMs = resultOf(() => readEnd(text, clock));
    if (endMs === undefined) return;
    expect(inFull(endMs, clock)).toMatch(/ \(in \d+[smhd]\)$/);
    const times = validate(FreezeTimes, { until: new Date(endMs).toISOString() });
    expect(spanAt(times, NOW_MS)?.untilMs).toBe(endMs);
  });
});

test("an --until that is past the year 9999 in UTC is refused in its own words", () => {
  const clock = { nowMs: NOW_MS, timeZone: "America/New_York" };
  expect(readEnd("9999-12-31T18:59", clock)).toBe(Date.parse("9999-12-31T23:59Z"));
  expect(() => readEnd("9999-12-31T19:00", clock)).toThrow(
    "--until is after the year 9999. For a pause with no end, leave it out.",
  );
});

test("a span is the sum of its parts", async () => {
  await forAll(fc.tuple(fc.nat(999), fc.nat(99), fc.nat(99), fc.nat(99), fc.nat(99)), 100, ([w, d, h, m, s]) =>
    expect(spanMs(`${w}w${d}d${h}h${m}m${s}s`)).toBe(1000 * (s + 60 * (m + 60 * (h + 24 * (d + 7 * w))))),
  );
});

test("a damaged --since is refused, or is a time in the past, or begins as a date and is left to the service", async () => {
  const texts = damaged(fc.oneof(moment, fc.constantFrom("7d", "1d12h", "999999999w999999999w")));
  await forAll(texts, 300, (text) => {
    if (spanMs(text) !== undefined) {
      const atMs = Date.parse(z.iso.datetime().parse(timeOrSpan(text)));
      expect(atMs).toBeLessThanOrEqual(Date.now());
    } else if (/^\d{4}-\d\d-\d\d/.test(text)) expect(timeOrSpan(text)).toBe(text);
    else expect(() => timeOrSpan(text)).toThrow(InvalidArgumentError);
  });
});
