import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { createScratchDirectory } from "../../sandbox/cleanup.ts";
import { ensureTools } from "../../sandbox/tools/index.ts";
import { prepareTestbed, type TestbedTls } from "./testbed.ts";

declare module "vitest" {
  interface ProvidedContext {
    tls: TestbedTls;
    /** The built `fleetsync` bin and Functions entry, from the sources as they are now. */
    built: { bin: string; functions: string };
  }
}

/** Workers are forked later, with this environment. The projects' own setups come first, so they can download. */
export default async function setup(project: TestProject) {
  // Workers cannot download, since the guard keeps them on loopback.
  await ensureTools(["etcd", "kube-apiserver", "kubectl", "nomad", "flux", "bicep"], { onProgress: console.error });
  const testbed = await prepareTestbed();
  for (const name of Object.keys(process.env)) if (!(name in testbed.env)) delete process.env[name];
  Object.assign(process.env, testbed.env);
  project.provide("tls", testbed.tls);
  // A build of this run's own, so that two runs in one checkout do not disturb each other.
  mkdirSync(".build", { recursive: true });
  const build = await createScratchDirectory("test", resolve(".build"));
  execFileSync(process.execPath, ["--import", "tsx", "scripts/build.ts", build.path], { stdio: "inherit" });
  project.provide("built", { bin: join(build.path, "cli/fleetsync.js"), functions: join(build.path, "functions.cjs") });
  return () => Promise.all([testbed.remove(), build.remove()]).then(() => undefined);
}
