// What the two rules on imports share. Every path is from the project's root, with forward slashes.
import { posix, relative, sep } from "node:path";

/** Selects every kind of node that names another file, in its `source`. */
export const IMPORT_NODES =
  "ImportDeclaration, ExportNamedDeclaration, ExportAllDeclaration, ImportExpression, TSImportType";

export const pathFrom = (root, path) => relative(root, path).replaceAll(sep, "/");

/** Where a relative import leads. TypeScript also finds `a.ts` under the name `a.js`. */
export function resolveImport(file, specifier) {
  if (!specifier.startsWith(".")) return undefined;
  return posix.join(posix.dirname(file), specifier).replace(/\.js(x?)$/, ".ts$1");
}

/** The same for a node's `source`, which may be absent or computed. */
export function importTarget(file, source) {
  const specifier = source?.expressions?.length === 0 ? source.quasis[0].value.cooked : source?.value;
  return typeof specifier === "string" ? resolveImport(file, specifier) : undefined;
}
