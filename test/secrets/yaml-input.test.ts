import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { parseYamlDocument } from "../../shared/common/yaml.ts";
import { refusal } from "../support/refusal.ts";

const parse = (text: string) => parseYamlDocument(text, "f");
const fill = (unit: string) => unit.repeat(Math.floor(520_000 / unit.length));

test("a BOM, CRLF and empty documents change nothing", () => {
  expect(parse("\uFEFF---\r\n# note\r\n---\r\na: |\r\n  x\r\nb: 1\r\n---\r\n")).toEqual({ a: "x\n", b: 1 });
  for (const empty of ["", "\uFEFF", "# note", "---\n---\n"]) expect(parse(empty)).toBeUndefined();
});

test("any data survives as YAML and as tab-indented JSON", () => {
  const data = fc
    .dictionary(fc.string(), fc.jsonValue({ maxDepth: 4 }))
    .map((each) => JSON.parse(JSON.stringify(each)));
  const property = fc.property(data, (value) => {
    expect(JSON.stringify(parse(stringify(value)))).toBe(JSON.stringify(value));
    expect(JSON.stringify(parse(JSON.stringify(value, null, "\t")))).toBe(JSON.stringify(value));
  });
  fc.assert(property, { seed: 1 });
});

test("aliases and merges work, and __proto__ is an ordinary key", () => {
  expect(parse("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")).toEqual({ a: { x: 1, y: 1 }, b: { x: 1, y: 2 } });
  expect(Object.keys(parse("__proto__: {a: 1}") as object)).toEqual(["__proto__"]);
});

test("32 levels are read, and 33 are not", () => {
  const nested = (depth: number) => `${"[".repeat(depth)}1${"]".repeat(depth)}`;
  expect(JSON.stringify(parse(nested(32)))).toBe(nested(32));
  expect(refusal(() => parse(nested(33))).message).toContain("32 levels");
});

test.each([
  'b: "hunter2\\q"',
  "b: *hunter2",
  "b: hunter2: x",
  "b: @hunter2",
  "a: hunter2",
  "b: |hunter2",
  "b: !hunter2!x y",
])("the error for %j gives the place and not the text", (line) => {
  const error = refusal(() => parse(`a: 1\n${line}`));
  expect(error.message).toMatch(/^f .*\(line 2, column \d+\)\.$/);
  expect(error.message).not.toContain("hunter2");
});

const levels = (count: number, body: (previous: string) => string) =>
  `a0: &a0 [x]\n${Array.from({ length: count }, (_, n) => `a${n + 1}: &a${n + 1} [${body(`*a${n}`)}]`).join("\n")}`;

test.each([
  ["two documents", "a: 1\n---\nb: 2", "one YAML document"],
  ["an alias bomb", levels(20, (alias) => Array(9).fill(alias).join()), "expand"],
  ["depth through aliases", levels(40, (alias) => alias), "32 levels"],
  ["a cycle", "&a [*a]", "no complete anchor"],
  ["many aliases", `- &a x\n${"- *a\n".repeat(1001)}`, "1000 aliases"],
  ["open brackets", fill("["), "32 levels"],
  ["nested lists", fill("- "), "32 levels"],
  ["closing brackets", fill("]"), "tokens"],
  ["many keys", fill("a: 1\n"), "tokens"],
  ["bad escapes", `"${fill("\\q")}"`, "escape"],
  ["too much text", "a".repeat(524_289), "512 KiB"],
])("%s is refused", (_name, text, cause) => {
  expect(refusal(() => parse(text)).message).toContain(cause);
});

test("any text gives a value or our own error", () => {
  const unit = fc.constantFrom(..."[]{}:,-?&*!|>'\"%#\n\t a1", "<<", "---", ": ", "- ", "!!set ", "%YAML 1.1\n");
  const property = fc.property(fc.string({ unit, maxLength: 20 }), (text) => {
    try {
      parse(text);
    } catch (error) {
      expect(error).toBeInstanceOf(FleetsyncError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});
