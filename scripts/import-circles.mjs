// The ESLint rule that finds circles of files and of folders, through any kind of import.
// A folder's own files count as one more node beside its subfolders.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { importTarget, IMPORT_NODES, pathFrom, resolveImport } from "./import-paths.mjs";

export const SOURCE_FOLDERS = ["cli", "functions", "sandbox", "scripts", "shared", "web"];

/** Long enough that a run of the linter reads the source a few times at most, and short enough for an editor. */
const REREAD_AFTER_MS = 20_000;

/** @typedef {{ from: string, to: string }} Import */

function specifiersIn(file, text) {
  const found = [];
  function visit(node) {
    let specifier;
    if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) specifier = node.moduleSpecifier;
    else if (ts.isImportTypeNode(node)) specifier = node.argument.literal;
    else if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword) {
      specifier = node.arguments[0];
    }
    if (specifier && ts.isStringLiteralLike(specifier)) found.push(specifier.text);
    ts.forEachChild(node, visit);
  }
  visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest));
  return found;
}

/** @returns {Import[]} */
function readImports(root) {
  return SOURCE_FOLDERS.map((folder) => join(root, folder))
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => pathFrom(root, join(folder, name))))
    .filter((file) => /\.(tsx?|mjs)$/.test(file))
    .flatMap((from) =>
      specifiersIn(from, readFileSync(join(root, from), "utf8"))
        .map((specifier) => ({ from, to: resolveImport(from, specifier) }))
        .filter(({ to }) => to),
    );
}

/**
 * The two neighbours that an import joins, in the innermost folder that holds both of its ends. Each is a subfolder,
 * `a/b/`, or the folder's own files, `a/*`.
 */
function asFolders({ from, to }) {
  const [source, target] = [from, to].map((file) => file.split("/").slice(0, -1));
  let depth = 0;
  while (depth < source.length && source[depth] === target[depth]) depth++;
  const name = (path) => (path.length > depth ? `${path.slice(0, depth + 1).join("/")}/` : [...path, "*"].join("/"));
  const ends = [name(source), name(target)];
  return ends[0] === ends[1] ? undefined : ends;
}

const VIEWS = { files: ({ from, to }) => [from, to], folders: asFolders };

/** For each node, the imports that leave it, each with the node that it leads to. */
function graphOf(imports, endsOf) {
  const graph = new Map();
  for (const each of imports) {
    const [start, end] = endsOf(each) ?? [];
    if (!start) continue;
    if (!graph.has(start)) graph.set(start, []);
    graph.get(start).push({ ...each, end });
  }
  return graph;
}

/** The fewest imports that lead from one node to another, with none of those that `file` had when it was saved. */
function shortestWay(graph, start, goal, file) {
  const ways = new Map([[start, []]]);
  for (const [node, way] of ways) {
    if (node === goal) return way;
    for (const step of graph.get(node) ?? []) {
      if (step.from !== file && !ways.has(step.end)) ways.set(step.end, [...way, step]);
    }
  }
  return undefined;
}

let lastRead;

function graphsOf(root) {
  if (lastRead?.root !== root || Date.now() - lastRead.atMs > REREAD_AFTER_MS) {
    const imports = readImports(root);
    const graphs = Object.entries(VIEWS).map(([kind, endsOf]) => ({ kind, endsOf, graph: graphOf(imports, endsOf) }));
    lastRead = { root, graphs, atMs: Date.now() };
  }
  return lastRead.graphs;
}

export const importCircles = {
  meta: {
    type: "problem",
    schema: [{ type: "object", properties: { root: { type: "string" } }, required: ["root"] }],
    messages: { circle: "A circle of {{kind}}, {{nodes}}: {{imports}}." },
  },
  create(context) {
    const [{ root }] = context.options;
    const from = pathFrom(root, context.filename);
    return {
      [IMPORT_NODES]({ source }) {
        const to = importTarget(from, source);
        if (!to) return;
        for (const { kind, endsOf, graph } of graphsOf(root)) {
          const [start, end] = endsOf({ from, to }) ?? [];
          const wayBack = start && shortestWay(graph, end, start, from);
          if (!wayBack) continue;
          const steps = [{ from, to, end }, ...wayBack];
          const nodes = [start, ...steps.map((step) => step.end)].join(" -> ");
          const imports = steps.map((step) => `${step.from} imports ${step.to}`).join("; ");
          return context.report({ node: source, messageId: "circle", data: { kind, nodes, imports } });
        }
      },
    };
  },
};
