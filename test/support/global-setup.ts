import type { TestProject } from "vitest/node";
import { prepareTestbed, type TestbedTls } from "./testbed.ts";

declare module "vitest" {
  interface ProvidedContext {
    tls: TestbedTls;
  }
}

/** Workers are forked later, with this environment. The projects' own setups come first, so they can download. */
export default async function setup(project: TestProject) {
  const testbed = await prepareTestbed();
  for (const name of Object.keys(process.env)) if (!(name in testbed.env)) delete process.env[name];
  Object.assign(process.env, testbed.env);
  project.provide("tls", testbed.tls);
  return testbed.remove;
}
