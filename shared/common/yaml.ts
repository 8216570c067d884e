import { Composer, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser } from "yaml";
import type { Alias, CST, Document, ErrorCode, ParsedNode, Scalar, YAMLMap } from "yaml";
import { type FleetsyncError, invalidField } from "./errors.ts";
import { isObject } from "./json.ts";

const MAX_CHARACTERS = 512 * 1024;
const MAX_TOKENS = 100_000;
const MAX_DEPTH = 32;
const MAX_ALIASES = 1000;
/** Characters, plus one for each value, once aliases are expanded. */
const MAX_EXPANDED_SIZE = 2 * MAX_CHARACTERS;

const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

/** The library's own messages quote the text, which may be a credential. */
const SYNTAX_FAULTS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a double-quoted string has an unknown escape",
  BAD_INDENT: "the indentation is wrong, or a bracket is not closed",
  BAD_SCALAR_START: "a value that starts with this character needs quotes",
  BLOCK_AS_IMPLICIT_KEY: "the indentation is wrong, or a value that holds ': ' needs quotes",
  MISSING_CHAR: "a quote, bracket, comma, colon or space is missing",
  MULTILINE_IMPLICIT_KEY: "a key lacks its colon, or the indentation is wrong",
  TAB_AS_INDENT: "it is indented with a tab instead of spaces",
};

export interface YamlOptions {
  /** Give numbers and booleans as they were written, so that `007` and `1e3` stay text. */
  scalarsAsText?: boolean;
  /** Multiplies the limits on size, for a user's own files. */
  scale?: number;
}

type Refuse = (problem: string, offset: number) => FleetsyncError;

/** Reads one YAML (or JSON) document, passing over empty ones. Gives `undefined` when there is none. */
export function parseYamlDocument(text: string, field: string, options: YamlOptions = {}): unknown {
  const { scale = 1 } = options;
  if (text.length > MAX_CHARACTERS * scale) throw invalidField(field, `is larger than ${512 * scale} KiB`);
  const lines = new LineCounter();
  lines.addNewLine(0);
  const refuse: Refuse = (problem, offset) => {
    const { line, col } = lines.linePos(offset);
    return invalidField(field, `${problem} (line ${line}, column ${col})`);
  };

  const documents = compose(
    tokenise(text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), MAX_TOKENS * scale, lines, refuse),
  );
  const error = documents.find(({ errors }) => errors.length > 0)?.errors[0];
  if (error) throw refuse(`is not valid YAML: ${SYNTAX_FAULTS[error.code] ?? "unexpected text"}`, error.pos[0]);

  const [root, second] = documents.flatMap(({ contents }) => (contents && !isNull(contents) ? [contents] : []));
  if (second) throw refuse("must hold one YAML document, but a second one begins", second.range[0]);
  return root && new ValueBuilder(refuse, options).build(root, 0);
}

function isNull(node: ParsedNode): boolean {
  return isScalar(node) && node.value === null;
}

/** Feeds the parser by hand, so that a limit stops the work as soon as it is passed. */
function tokenise(text: string, maxTokens: number, lines: LineCounter, refuse: Refuse): CST.Token[] {
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) tokens.push(token);
    if (++count > maxTokens) throw refuse(`has more than ${maxTokens} YAML tokens`, parser.offset);
    // Besides the open collections, the stack holds the document and a scalar.
    if (parser.stack.length > MAX_DEPTH + 2) throw refuse(TOO_DEEP, parser.offset);
  }
  return [...tokens, ...parser.end()];
}

function compose(tokens: CST.Token[]): Document.Parsed[] {
  // The library checks for repeated keys in quadratic time, so ValueBuilder does that instead.
  const composer = new Composer({ schema: "core", resolveKnownTags: false, uniqueKeys: false });
  // It also makes an Error for every fault, and capturing a stack for each would take seconds.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return [...composer.compose(tokens, true)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

interface Anchored {
  value: unknown;
  size: number;
  height: number;
}

/**
 * Turns nodes into plain values, and charges each alias the size and depth of what it stands for. The library's own
 * `maxAliasCount` counts uses and not size, so it lets 500 kB expand to 50 MB, and it lets a value contain itself.
 */
class ValueBuilder {
  readonly #anchors = new Map<string, Anchored>();
  readonly #refuse: Refuse;
  readonly #options: YamlOptions;
  #aliases = 0;
  #size = 0;
  #deepest = 0;

  constructor(refuse: Refuse, options: YamlOptions) {
    this.#refuse = refuse;
    this.#options = options;
  }

  build(node: ParsedNode | null, depth: number): unknown {
    if (node === null) return null;
    if (isAlias(node)) return this.#expand(node, depth);
    if (!node.anchor) return this.#convert(node, depth);

    const [sizeBefore, deepestBefore] = [this.#size, this.#deepest];
    this.#deepest = depth;
    const value = this.#convert(node, depth);
    // An anchor is known only once it is complete, so no value can contain itself.
    this.#anchors.set(node.anchor, { value, size: this.#size - sizeBefore, height: this.#deepest - depth });
    this.#deepest = Math.max(this.#deepest, deepestBefore);
    return value;
  }

  #convert(node: Exclude<ParsedNode, Alias.Parsed>, depth: number): unknown {
    if (isScalar(node)) return this.#scalar(node, depth);
    this.#charge(node, 1, depth + 1);
    return isSeq(node) ? node.items.map((item) => this.build(item, depth + 1)) : this.#mapping(node, depth + 1);
  }

  #scalar(node: Scalar.Parsed, depth: number): unknown {
    this.#charge(node, 1 + node.source.length, depth);
    return this.#options.scalarsAsText && node.value !== null ? node.source : node.value;
  }

  #mapping(node: YAMLMap.Parsed, depth: number): Record<string, unknown> {
    const entries = new Map<string, unknown>();
    let merged: Record<string, unknown>[] = [];
    for (const { key, value } of node.items) {
      if (!isScalar(key)) throw this.#refuse("has a key that is not plain text", node.range[0]);
      if (entries.has(key.source)) throw this.#refuse("has the same key twice", key.range[0]);
      this.build(key, depth);
      const built = this.build(value, depth);
      const isMerge = key.source === "<<" && key.type === "PLAIN" && (isAlias(value) || isSeq(value) || isMap(value));
      if (isMerge) merged = [...merged, ...this.#mergeSources(built, key)];
      else entries.set(key.source, built);
    }
    for (const [key, value] of merged.flatMap((source) => Object.entries(source))) {
      if (!entries.has(key)) entries.set(key, value);
    }
    // Unlike assignment, this makes `__proto__` an ordinary key.
    return Object.fromEntries(entries);
  }

  #mergeSources(value: unknown, key: ParsedNode): Record<string, unknown>[] {
    const sources: unknown[] = Array.isArray(value) ? value : [value];
    this.#countAlias(key);
    if (!sources.every(isObject)) throw this.#refuse("merges something that is not a mapping", key.range[0]);
    return sources;
  }

  #expand(alias: Alias.Parsed, depth: number): unknown {
    const anchored = this.#anchors.get(alias.source);
    if (!anchored) throw this.#refuse("has an alias with no complete anchor before it", alias.range[0]);
    this.#countAlias(alias);
    this.#charge(alias, anchored.size, depth + anchored.height);
    return anchored.value;
  }

  #countAlias(node: ParsedNode): void {
    if (++this.#aliases > MAX_ALIASES) throw this.#refuse(`has more than ${MAX_ALIASES} aliases`, node.range[0]);
  }

  #charge(node: ParsedNode, size: number, depth: number): void {
    this.#size += size;
    this.#deepest = Math.max(this.#deepest, depth);
    if (depth > MAX_DEPTH) throw this.#refuse(TOO_DEEP, node.range[0]);
    const { scale = 1 } = this.#options;
    if (this.#size <= MAX_EXPANDED_SIZE * scale) return;
    throw this.#refuse(`has aliases that expand past ${scale} MiB`, node.range[0]);
  }
}
