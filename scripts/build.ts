import { chmodSync, copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, type BuildOptions } from "esbuild";
import packageJson from "../package.json" with { type: "json" };
import { embeddedDashboard } from "./build-dashboard.ts";

/** Builds into the given directory, or into `dist`. */
const outdir = process.argv[2] ?? "dist";
const plugins = [await embeddedDashboard()];
const common: BuildOptions = { bundle: true, platform: "node", target: "node20", logLevel: "warning", plugins };

rmSync(outdir, { recursive: true, force: true });
await Promise.all([
  // Split at each dynamic import, so that a command loads only what it uses. Libraries load faster bundled, but for
  // the native one, and those written as CommonJS expect a `require`.
  build({
    ...common,
    entryPoints: ["cli/fleetsync.ts"],
    outdir: join(outdir, "cli"),
    format: "esm",
    splitting: true,
    external: ["libsql"],
    banner: {
      js: 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);',
    },
  }),
  // One file with no node_modules beside it, which is what keeps a cold start short. The worker supplies the external.
  build({
    ...common,
    entryPoints: ["functions/index.ts"],
    outfile: join(outdir, "functions.cjs"),
    format: "cjs",
    external: ["@azure/functions-core"],
  }),
]);
chmodSync(join(outdir, "cli/fleetsync.js"), 0o755);
writeFunctionsApp(join(outdir, "functions-app"));

/** All that is deployed to Azure. Its package.json names no dependency or script, so there is nothing to build there. */
function writeFunctionsApp(folder: string): void {
  const { name, version, license } = packageJson;
  const main = "functions.cjs";
  mkdirSync(folder);
  copyFileSync(join(outdir, main), join(folder, main));
  copyFileSync("host.json", join(folder, "host.json"));
  writeFileSync(join(folder, "package.json"), `${JSON.stringify({ name, version, license, main }, null, 2)}\n`);
}
