import type { Host } from "../clusters/hosts.ts";
import { kubernetesWorkload } from "./kubernetes.ts";
import type { Workload, WorkloadRef } from "./workload.ts";

/** The other platform's kinds are passed over, so that one list can serve a mixed fleet. */
export function openWorkloads(host: Host, namespace: string, refs: readonly WorkloadRef[] = []): Workload[] {
  return refs.flatMap(({ kind, name }) =>
    host.platform === "kubernetes" && kind !== "Job" ? [kubernetesWorkload(host, namespace, { kind, name })] : [],
  );
}
