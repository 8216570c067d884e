import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";

/** The codes that one file can give to an error, in each of the ways that the source does so. */
export function codesIn(path: string, text: string): string[] {
  const nodes: ts.Node[] = [];
  const collect = (node: ts.Node): void => void (nodes.push(node), node.forEachChild(collect));
  collect(ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true));
  const declarations = nodes.filter((node) => ts.isVariableDeclaration(node) || ts.isFunctionDeclaration(node));
  const declared = new Map(declarations.reverse().map((node) => [node.name?.getText(), node]));

  function textsOf(node: ts.Node | undefined): string[] {
    if (!node) return [];
    if (ts.isStringLiteral(node)) return [node.text];
    if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(textsOf);
    const constant = ts.isIdentifier(node) && declared.get(node.text);
    return constant && ts.isVariableDeclaration(constant) ? textsOf(constant.initializer) : [];
  }

  function codeOf(node: ts.Node): ts.Node | undefined {
    if (ts.isPropertyAssignment(node)) return node.name.getText() === "code" ? node.initializer : undefined;
    if (ts.isShorthandPropertyAssignment(node)) return node.name.text === "code" ? node.name : undefined;
    // A provider's errors.ts sorts replies into pairs of a code and its details.
    if (ts.isArrayLiteralExpression(node) && path.endsWith("errors.ts")) return node.elements[0];
    if (!ts.isNewExpression(node) && !ts.isCallExpression(node)) return undefined;
    const callee = node.expression.getText();
    if (callee === "FleetsyncError" || callee === "super") return node.arguments?.[0];
    const helper = declared.get(callee);
    const body = helper && ts.isVariableDeclaration(helper) ? helper.initializer : helper;
    const parameters = body && ts.isFunctionLike(body) ? body.parameters : [];
    return node.arguments?.[parameters.findIndex(({ name }) => name.getText() === "code")];
  }

  return nodes.flatMap((node) => textsOf(codeOf(node))).filter((code) => /^([A-Z][a-z]+)+$/.test(code));
}

export function codesUnder(...folders: string[]): Set<string> {
  const files = folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  );
  return new Set(
    files.filter((file) => file.endsWith(".ts")).flatMap((file) => codesIn(file, readFileSync(file, "utf8"))),
  );
}
