import { isMap, isScalar, isSeq, LineCounter, parseDocument, type Document, type Pair, type YAMLMap } from "yaml";

export type FieldPath = readonly (string | number)[];

/** A mapping may have a mistake in each of thousands of keys, so they are indexed once. */
const indexes = new WeakMap<YAMLMap, Map<unknown, Pair>>();

/** Finds the line of a field in one YAML document, or of the nearest thing above it that is there. */
export function lineFinder(text: string): (path: FieldPath) => number {
  const lineCounter = new LineCounter();
  let document: Document | undefined;
  return (path) => {
    document ??= parseDocument(text, { lineCounter, uniqueKeys: false, prettyErrors: false });
    return lineCounter.linePos(offsetOf(document.contents, path, 0)).line;
  };
}

function offsetOf(node: unknown, [step, ...rest]: FieldPath, above: number): number {
  if (isSeq(node) && typeof step === "number") return offsetOf(node.items[step], rest, 0) || above;
  const here = above || ((isMap(node) || isSeq(node) || isScalar(node)) && node.range?.[0]) || 0;
  const pair = isMap(node) ? pairsOf(node).get(step) : undefined;
  return pair && isScalar(pair.key) ? offsetOf(pair.value, rest, pair.key.range?.[0] ?? here) : here;
}

function pairsOf(node: YAMLMap): Map<unknown, Pair> {
  const index = indexes.get(node) ?? new Map(node.items.map((pair) => [isScalar(pair.key) && pair.key.source, pair]));
  indexes.set(node, index);
  return index;
}
