// The ESLint rule that keeps imports pointing one way: hosts -> api -> engine <- resources -> providers.
// The built-in no-restricted-imports sees neither import() nor where a relative path really leads.
import { dirname, relative, resolve, sep } from "node:path";
import { fileURLToPath, URL } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** What each part may import, besides itself, `shared/common` and package.json. Tests and scripts may import anything. */
const MAY_IMPORT = {
  "shared/common": [],
  "shared/engine": [],
  "shared/providers": [],
  "shared/api": ["shared/engine"],
  "shared/resources": ["shared/engine", "shared/providers"],
  "shared/backends": ["shared/engine", "shared/providers"],
  "shared/settings.ts": ["shared/providers", "shared/resources"],
  "shared/service.ts": ["shared"],
  functions: ["shared/service.ts", "shared/settings.ts", "shared/api", "shared/backends"],
  cli: ["shared", "sandbox"],
  sandbox: ["shared"],
  web: ["shared/resources/inventory/items.ts"],
};

const isWithin = (path, part) => `${path}/`.startsWith(`${part}/`);
const fromRoot = (path) => relative(ROOT, path).replaceAll(sep, "/");

export const importDirections = {
  meta: { type: "problem", messages: { wrongWay: "{{part}} may not import {{target}}." } },
  create(context) {
    const part = Object.keys(MAY_IMPORT).find((each) => isWithin(fromRoot(context.filename), each));
    if (!part) return {};
    const allowed = [part, "shared/common", "package.json", ...MAY_IMPORT[part]];

    function check({ source }) {
      if (typeof source?.value !== "string" || !source.value.startsWith(".")) return;
      const target = fromRoot(resolve(dirname(context.filename), source.value));
      if (allowed.some((each) => isWithin(target, each))) return;
      context.report({ node: source, messageId: "wrongWay", data: { part, target } });
    }

    return { "ImportDeclaration, ExportNamedDeclaration, ExportAllDeclaration, ImportExpression, TSImportType": check };
  },
};
