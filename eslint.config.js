import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";
import { importCircles, SOURCE_FOLDERS } from "./scripts/import-circles.mjs";
import { GIVEN_CLIENTS, importDirections, SYSTEM_RUNTIME } from "./scripts/import-directions.mjs";
import { AMBIENT, forbid, NETWORK } from "./scripts/restrictions.mjs";

const within = (folders) => folders.map((folder) => `${folder}/**`);

export default defineConfig(
  { ignores: ["dist", ".build", "coverage"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }] } },
  {
    files: ["{cli,functions,sandbox,scripts,shared}/**/*.ts", "web/**/*.{ts,tsx}"],
    extends: [tseslint.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      // An adapter over a synchronous library is async so that it rejects, as its port says, instead of throwing.
      "@typescript-eslint/require-await": "off",
    },
  },
  { files: ["test/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
  {
    files: ["test/**/*.ts"],
    ignores: ["**/*.test.ts", "test/support/between-files.ts"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: "Program > ExpressionStatement > CallExpression[callee.name=/^(before|after)(All|Each)$/]",
          message:
            "A worker loads a helper once, so only the first test file would get this hook. Put it in a function that each file calls.",
        },
      ],
    },
  },
  {
    files: ["web/**/*.{ts,tsx}"],
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: "[name=/^(dangerouslySetInnerHTML|innerHTML)$/]", message: "Users' text must stay text." },
      ],
    },
  },
  {
    files: within(SOURCE_FOLDERS),
    plugins: { fleetsync: { rules: { "import-directions": importDirections, "import-circles": importCircles } } },
    rules: {
      "fleetsync/import-directions": "error",
      "fleetsync/import-circles": ["error", { root: import.meta.dirname }],
    },
  },
  { files: ["shared/**"], ignores: [SYSTEM_RUNTIME], rules: forbid(AMBIENT) },
  { files: within(GIVEN_CLIENTS), rules: forbid(AMBIENT, NETWORK) },
);
