import type { TestProject } from "vitest/node";
import { ensureTools } from "../../sandbox/tools/index.ts";
import { buildPrivately, type Built } from "./build.ts";
import { prepareTestbed, type TestbedTls } from "./testbed.ts";

declare module "vitest" {
  interface ProvidedContext {
    tls: TestbedTls;
    /** The built `fleetsync` bin and Functions entry, from the sources as they are now. */
    built: Built;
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
  const build = await buildPrivately();
  project.provide("built", build.built);
  return () => Promise.all([testbed.remove(), build.remove()]).then(() => undefined);
}
