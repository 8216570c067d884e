import { basename } from "node:path";
import { build, type Plugin } from "esbuild";

/** Bundles `web/`, and gives the plug-in that puts the result inside a host's own bundle. */
export async function embeddedDashboard(): Promise<Plugin> {
  const { outputFiles } = await build({
    entryPoints: ["web/index.html", "web/icon.svg", "web/main.tsx", "web/styles/style.css"],
    entryNames: "[name]",
    loader: { ".html": "copy", ".svg": "copy" },
    outdir: "ui",
    write: false,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    logLevel: "warning",
  });
  const assets = Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text]));
  const contents = `export const ASSETS = ${JSON.stringify(assets)};`;
  return {
    name: "dashboard",
    setup: (bundle) => bundle.onLoad({ filter: /[\\/]api[\\/]dashboard-assets\.ts$/ }, () => ({ contents })),
  };
}
