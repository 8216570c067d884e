import fc from "fast-check";

export const INHERITED = ["__proto__", "constructor", "prototype", "toString", "valueOf", "length"];

const ODD_CHARACTERS = ["\0", "\uFEFF", "\ud800", "\udfff", "\u2028", "\u0085", "\x7f", "İ", "ß", "K", "😀", "\u202e"];
const SYNTAX = [..."{}[]()<>:,.-_?&*!|'\"%#@$^+=~/\\ \t\n\r0a", "\r\n", "{{", "}}", "..", "---", ": ", "- ", "<<: "];

export const fragment = fc.constantFrom(...ODD_CHARACTERS, ...SYNTAX, ...INHERITED);

/** A run that almost matches is what makes a pattern backtrack. */
export const longRun = fc
  .tuple(fc.array(fragment, { minLength: 1, maxLength: 2 }), fc.constantFrom(40, 300, 20_000), fragment)
  .map(([unit, times, end]) => unit.join("").repeat(times) + end);

export const oddText = fc.oneof(
  { weight: 4, arbitrary: fragment },
  { weight: 3, arbitrary: fc.string({ unit: fragment, maxLength: 6 }) },
  fc.string({ unit: "binary", maxLength: 6 }),
  longRun,
);

const nested = (depth: number, wrap: (inner: unknown) => unknown) => Array.from({ length: depth }).reduce(wrap, 0);

export const oddValue: fc.Arbitrary<unknown> = fc.oneof(
  { weight: 4, arbitrary: oddText },
  { weight: 4, arbitrary: fc.constantFrom<unknown>(null, true, false, "", 0, -1, 1.5, 2 ** 31, 2 ** 53, 1e308) },
  { weight: 4, arbitrary: fc.constantFrom<unknown>([], {}, [null], [[]], [{}], [""], [0], { a: null }, { a: {} }) },
  // Such an object cannot be turned into text.
  fc.tuple(fc.constantFrom(...INHERITED), fc.constantFrom<unknown>(0, "a", {})).map(([key, to]) => ({ [key]: to })),
  fc.constantFrom(24, 40).chain((depth) =>
    fc.constantFrom(
      nested(depth, (inner) => [inner]),
      nested(depth, (inner) => ({ a: inner })),
    ),
  ),
  fc.jsonValue({ maxDepth: 2 }),
);

/** Unlike `fc.nat`, it does not favour the ends. */
const place = fc.noBias(fc.nat());

/** The text, with a few pieces put in, cut out or replaced. */
export function editedText(valid: fc.Arbitrary<string>, insertion: fc.Arbitrary<string> = oddText) {
  const edit = fc.tuple(place, fc.constantFrom(0, 0, 1, 3, 30), fc.oneof(insertion, insertion, fc.constant("")));
  return fc.tuple(valid, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([text, edits]) =>
    edits.reduce((edited, [at, cut, put]) => {
      const start = at % (edited.length + 1);
      return edited.slice(0, start) + put + edited.slice(start + cut);
    }, text),
  );
}

export function editedBytes(valid: fc.Arbitrary<Buffer>) {
  const edits = fc.array(fc.tuple(place, fc.nat(255)), { minLength: 1, maxLength: 3 });
  return fc.tuple(valid, edits).map(([bytes, changes]) => {
    const edited = Buffer.from(bytes);
    for (const [at, byte] of changes) edited[at % edited.length] = byte;
    return edited;
  });
}

/** Unlike assignment, it makes `__proto__` an ordinary key. */
export function put(holder: object, key: string, value: unknown) {
  Object.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });
}

function membersIn(holder: any): [holder: any, key: string][] {
  if (typeof holder !== "object" || holder === null) return [];
  return Object.keys(holder).flatMap((key) => [[holder, key] as [any, string], ...membersIn(holder[key])]);
}

const copy = (value: unknown) => JSON.parse(JSON.stringify(value));

/** The value, with a few members replaced, removed, repeated, renamed, or edited as text. */
export function editedValue(valid: fc.Arbitrary<unknown>): fc.Arbitrary<any> {
  const kind = fc.constantFrom("replace", "remove", "add", "rename", "splice", "splice");
  const edit = fc.record({ kind, member: place, at: place, value: oddValue, text: oddText });
  const edits = fc.oneof(fc.tuple(edit), fc.array(edit, { minLength: 1, maxLength: 3 }));
  return fc.tuple(valid, edits).map(([original, changes]) => {
    const root = copy(original);
    for (const { kind, member, at, value, text } of changes) {
      const members = membersIn(root);
      if (members.length === 0) break;
      const [holder, key] = members[member % members.length];
      const old = holder[key];
      if (kind === "splice" && typeof old === "string") {
        const start = at % (old.length + 1);
        put(holder, key, old.slice(0, start) + text + old.slice(start));
      } else if (kind === "replace" || kind === "splice") put(holder, key, copy(value));
      else if (Array.isArray(holder)) holder.splice(Number(key), 1, ...(kind === "remove" ? [] : [old, copy(old)]));
      else {
        if (kind !== "add") delete holder[key];
        if (kind !== "remove") put(holder, text, kind === "add" ? copy(value) : old);
      }
    }
    return root;
  });
}

/** Pieces that mean something to YAML. */
export const yamlSyntax = fc.oneof(
  oddText,
  fc.constantFrom("&a ", "*a", "\n<<: *a\n", "!!binary ", "!!set ", "? ", "|\n", ">-\n", "\n---\n", "\n...\n", ".nan"),
  fc.constantFrom("\n%YAML 1.1\n", "\n%TAG ! x\n", '"\\ud800"', "0x1F", "1e999", "~", "\n  "),
  fc.constant(
    `\n${[..."bcdefghijk"].map((n, i) => `${n}: &${n} [${`*${" bcdefghij"[i]},`.repeat(i && 9)}]\n`).join("")}`,
  ),
);

/** The same text, as another editor would save it. */
export function resaved(text: string) {
  const lineEnd = fc.constantFrom("\n", "\r\n", "\r");
  return fc.tuple(fc.constantFrom("", "\uFEFF"), lineEnd).map(([mark, end]) => mark + text.replaceAll("\n", end));
}
