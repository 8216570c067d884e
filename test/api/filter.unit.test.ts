import fc from "fast-check";
import { expect, test } from "vitest";
import { readFilter } from "../../shared/api/filter.ts";
import { hasCode } from "../../shared/common/errors.ts";

const FIELDS = ["name", "location", "tagName", "tagValue"];
const parse = (text: string) =>
  readFilter(new URL(`https://a.test/?${new URLSearchParams({ $filter: text })}`), FIELDS);
const quoted = (text: string) => `'${text.replaceAll("'", "''")}'`;

const word = fc.oneof(
  fc.constantFrom("a", "ab", "b", "it's", " or name eq 'a", ")", ""),
  fc.string({ unit: "grapheme-ascii" }),
);
const leaf = fc.tuple(fc.nat(3), word).map(([kind, text]) => {
  const wanted = text.toLowerCase();
  const forms: [string, (name: string) => boolean][] = [
    [`name eq ${quoted(text)}`, (name) => name === wanted],
    [`NAME NE ${quoted(text)}`, (name) => name !== wanted],
    [`startswith( name,${quoted(text)})`, (name) => name.startsWith(wanted)],
    [`substringof(${quoted(text)}, name)`, (name) => name.includes(wanted)],
  ];
  return forms[kind];
});

test("any text stays text, and 'and' binds more tightly than 'or'", () => {
  const alternatives = fc.array(fc.array(leaf, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 3 });
  const holds = (ors: [string, (name: string) => boolean][][], name: string) => {
    const text = ors.map((ands) => ands.map(([part]) => part).join(" and ")).join(" or ");
    const expected = ors.some((ands) => ands.every(([, test]) => test(name.toLowerCase())));
    expect(parse(text).matches({ name }), text).toBe(expected);
    expect(parse(`(${text}) and location eq 'x'`).matches({ name, location: "y" })).toBe(false);
  };
  fc.assert(fc.property(alternatives, word, holds), { seed: 1, numRuns: 500 });
});

test("whatever is sent is either understood or a 400", () => {
  const token = fc.constantFrom(
    ..."name tagName eq ne and or not ( ) , ' 'a' startswith substringof __proto__ 1".split(" "),
  );
  const holds = (tokens: string[]) => {
    try {
      expect(parse(tokens.join(" ")).matches({ name: "a" }, {})).toBeTypeOf("boolean");
    } catch (error) {
      if (!hasCode(error, "InvalidQueryParameter")) throw error;
    }
  };
  fc.assert(fc.property(fc.array(token, { maxLength: 9 }), holds), { seed: 1, numRuns: 3000 });
  expect(() => parse("(".repeat(2000))).toThrow("is not understood at its end");
  expect(() => parse("(".repeat(2001))).toThrow("at most 2000 characters");
});

test("a tag's name and value are those of one tag, and only the value has case", () => {
  const matches = (text: string, tags: Record<string, string>) => parse(text).matches({ name: "a" }, tags);
  const both = "tagname eq 'TEAM' and tagvalue eq 'shop'";
  expect(matches(both, { env: "prod", team: "shop" })).toBe(true);
  expect(matches(both, { env: "shop", team: "prod" })).toBe(false);
  expect(matches(both, { team: "Shop" })).toBe(false);
  expect([matches(both, {}), matches(`${both} or name eq 'a'`, {})]).toEqual([false, true]);
  for (const text of ["tagName ne 'a'", "tagName eq 'a' and tagName eq 'b'"])
    expect(() => parse(text)).toThrow("one tag only");
});
