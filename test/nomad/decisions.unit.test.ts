// The pure decisions that leave a job in peace, over seeded inputs.

import fc from "fast-check";
import { expect, test } from "vitest";
import { withScaledCounts } from "../../shared/delivery/nomad-job/counts.ts";
import { pack, unpack, withRunningValues } from "../../shared/delivery/nomad-job/stable-parse.ts";

const SEEDED = { seed: 15, numRuns: 300 };
const count = fc.nat(9);
const optional = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined });

test("a scaled count moves only as far as the jobspec's own count or its limits make it", () =>
  fc.assert(
    fc.property(optional(count), optional(count), count, optional(count), count, (was, Count, scaled, Min, room) => {
      const min = Min ?? Count ?? 1;
      const group = { Name: "web", Count, Scaling: { Min, Max: min + room } };
      const known = {
        job: { TaskGroups: [{ Name: "web", Count: scaled }] },
        recorded: [{ group: "web", declared: was }],
      };
      const [sent, plain] = [group, { ...group, Scaling: null }].map(
        (each) => withScaledCounts({ TaskGroups: [each] }, known).TaskGroups![0],
      );
      expect(plain.Count).toBe(Count);
      if (Count !== undefined && Count !== was) return void expect(sent).toEqual(group);
      const allowed = Array.from({ length: room + 1 }, (_, step) => min + step);
      const [nearest] = allowed.sort((a, b) => Math.abs(a - scaled) - Math.abs(b - scaled));
      expect(sent).toEqual({ ...group, Count: nearest, Scaling: { Min: min, Max: min + room } });
    }),
    SEEDED,
  ));

/** Three results each of a function whose result differs from parse to parse. */
const thrice = (value: fc.Arbitrary<string>) => fc.uniqueArray(fc.noBias(value), { minLength: 3, maxLength: 3 });
const results = fc.oneof(
  thrice(fc.uuid({ version: 4 })),
  thrice(fc.stringMatching(/^[./A-Za-z0-9]{53}$/).map((hash) => `$2a$10$${hash}`)),
  thrice(fc.stringMatching(/^[0-9a-f]{64}$/)),
);
const jobWith = (text: string): any => ({ TaskGroups: [{ Name: "web", Tasks: [{ Config: { args: ["-c", text] } }] }] });

test("a running job's random values are taken on, unless the fixed text around them differs", () =>
  fc.assert(
    fc.property(results, fc.constantFrom("TAG @", "@ TAG", "@/TAG/@"), ([first, second, running], template) => {
      const [a, b] = [first, second].map((value) => jobWith(template.split("@").join(value).replace("TAG", "v2")));
      const runningAs = (tag: string) => jobWith(template.split("@").join(running).replace("TAG", tag));
      expect(withRunningValues(a, b, runningAs("v2"))).toEqual(runningAs("v2"));
      expect(withRunningValues(a, b, runningAs("v1"))).toEqual(a);
      expect(withRunningValues(a, a, runningAs("v2"))).toEqual(a);
    }),
    SEEDED,
  ));

test("a parsed job comes back as it was kept", () =>
  fc.assert(
    fc.property(fc.dictionary(fc.stringMatching(/^[a-z]{1,8}$/), fc.string({ unit: "grapheme" })), (Meta) => {
      expect(unpack(pack("revision", { Meta })!)).toEqual({ Meta });
    }),
    SEEDED,
  ));
