import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { formatData, render } from "../../cli/client/terminal.ts";
import { jsonLogger } from "../../shared/common/log.ts";
import { excerpt } from "../../shared/common/text.ts";

const UNSAFE = [..."\0\r\x1b\x7f\x85\x9b\u061c\u200e\u200f\u2028\u2029\u202a\u202e\u2066\u2069"];
const texts = fc.string({ unit: fc.constantFrom(...UNSAFE, ..."aé😀 \\\"'\n\t#:"), maxLength: 12 });
const unsafeIn = (text: string) => UNSAFE.filter((character) => text.includes(character));

test("no control or direction mark reaches the log or the terminal, and JSON and YAML still read back", () => {
  const property = fc.property(texts, texts, (key, text) => {
    const value = { [`key ${key}`]: [text] };
    let line = "";
    jsonLogger({ nowMs: () => 0 }, (written) => (line = written)).warn("A pass failed.", { value });
    const [json, yaml] = [formatData(value, "json"), formatData(value, "yaml")];
    expect(unsafeIn(line + json + yaml + render(text, false) + excerpt(text))).toEqual([]);
    expect([JSON.parse(line).value, JSON.parse(json), parse(yaml)]).toEqual([value, value, value]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
