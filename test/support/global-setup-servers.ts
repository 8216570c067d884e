import type { TestProject } from "vitest/node";
import { startKubernetes, type Cluster } from "../../sandbox/kubernetes.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** Shared by every `*.servers.test.ts` file: keep to namespaces of your own. */
    clusters: [Cluster, Cluster];
  }
}

export default async function setup(project: TestProject) {
  const { clusters, stop } = await startKubernetes(["east", "west"], { onProgress: console.error });
  project.provide("clusters", clusters as [Cluster, Cluster]);
  return stop;
}
