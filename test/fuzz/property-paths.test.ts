import fc from "fast-check";
import { expect, test } from "vitest";
import { takeProperty } from "../../shared/delivery/secret/shape/property.ts";
import { forAll, MARKER, resultOf } from "./check.ts";
import { editedText, fragment, INHERITED } from "./inputs.ts";

const name = fc.oneof(fc.constantFrom("a", "b", "a.b", "0", "", ...INHERITED), fragment);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, tie("leaf"), tie("list"), tie("object"), tie("object")),
  leaf: fc.constantFrom<unknown>(null, true, -1.5, "", MARKER, '"},{"a":', "\\"),
  list: fc.array(tie("value"), { maxLength: 3 }),
  object: fc.dictionary(name, tie("value"), { maxKeys: 3 }),
}));

/** Every path, with what it leads to. A dot in a name can make two of them the same. */
function pathsIn(holder: unknown): [string, unknown][] {
  return Object.entries(typeof holder === "object" ? (holder ?? {}) : {}).flatMap(([key, member]) => [
    [key, member] as [string, unknown],
    ...pathsIn(member).map(([path, inner]): [string, unknown] => [`${key}.${path}`, inner]),
  ]);
}

function expectAsJsonParse(text: string, path: string) {
  const piece = resultOf(() => takeProperty(Buffer.from(text), path, "It"));
  let parsed: unknown;
  try {
    parsed = JSON.parse(Buffer.from(text).toString().trim());
  } catch {
    return expect(piece).toBeUndefined();
  }
  const meant = pathsIn(parsed).flatMap(([each, member]) => (each === path ? [member] : []));
  if (!piece) return expect(meant).toEqual([]);
  expect(meant).toContainEqual(piece.isJson ? JSON.parse(piece.bytes.toString()) : piece.bytes.toString());
}

test("every path leads where it does in what JSON.parse gives", async () => {
  await forAll(fc.tuple(value, fc.constantFrom("", " ", "\t", "\r\n")), 100, ([root, indent]) => {
    for (const [path] of pathsIn(root)) expectAsJsonParse(JSON.stringify(root, null, indent), path);
  });
});

test("so does any other path, in damaged JSON too", async () => {
  const json = value.map((root) => JSON.stringify(root));
  const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join("."));
  await forAll(fc.tuple(fc.oneof(json, editedText(json)), path), 400, (input) => expectAsJsonParse(...input));
});
