import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { parseObjects } from "../../shared/delivery/secret/shape/class-objects.ts";
import { forAll, resultOf } from "./check.ts";
import { editedText, editedValue, resaved, yamlSyntax } from "./inputs.ts";

const entry = fc.record(
  {
    objectName: fc.stringMatching(/^[A-Za-z0-9][A-Za-z0-9-]{0,8}$/),
    objectType: fc.constant("secret"),
    objectVersion: fc.constantFrom("0123", "1e3", "abc"),
    objectVersionHistory: fc.integer({ min: 1, max: 25 }),
    objectEncoding: fc.constantFrom("hex", "base64"),
  },
  { requiredKeys: ["objectName", "objectType"] },
);
const entries = fc.uniqueArray(entry, { selector: ({ objectName }) => objectName.toLowerCase(), maxLength: 4 });

/** As plain YAML, as JSON, and in both of the ways in which Azure nests YAML in strings. */
const spelling = fc.constantFrom<(list: any[]) => string>(
  (array) => stringify({ array }),
  (array) => JSON.stringify({ array }, null, 2),
  (array) => stringify({ array: array.map((each) => stringify(each)) }),
  (array) => stringify({ array: stringify(array.map((each) => stringify(each))) }),
);

test("a list means the same in every spelling, however it was saved", async () => {
  const saved = fc.tuple(entries, spelling).chain(([list, spell]) => fc.tuple(fc.constant(list), resaved(spell(list))));
  await forAll(saved, 100, ([list, text]) => {
    const expected = list.map((each) => ({
      name: each.objectName,
      type: "secret",
      version: each.objectVersion,
      history: each.objectVersionHistory ?? 1,
      format: "pem",
      encoding: each.objectEncoding ?? "utf-8",
    }));
    expect(parseObjects(text)).toEqual(expected);
  });
});

test("a damaged list is refused, or names only what is safe in a vault's URL", async () => {
  const spelt = (lists: fc.Arbitrary<any[]>) => fc.tuple(lists, spelling).map(([list, spell]) => spell(list));
  await forAll(fc.oneof(editedText(spelt(entries), yamlSyntax), spelt(editedValue(entries))), 300, (text) => {
    for (const { name, version = "newest", history } of resultOf(() => parseObjects(text)) ?? []) {
      expect(`${name}/${version}/${history}`).toMatch(/^[A-Za-z0-9-]+\/[A-Za-z0-9]+\/([1-9]|1\d|2[0-5])$/);
    }
  });
});
