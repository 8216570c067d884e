import type { Host } from "../../clusters/host/host.ts";
import { kubernetesWorkload } from "./kubernetes.ts";
import { nomadWorkload } from "./nomad.ts";
import type { Workload, WorkloadRef } from "./workload.ts";

/** The other platform's kinds are passed over, so that one list can serve a mixed fleet. */
export function openWorkloads(host: Host, namespace: string, refs: readonly WorkloadRef[] = []): Workload[] {
  return refs.flatMap(({ kind, name }) => {
    if (kind === "Job") return host.platform === "nomad" ? [nomadWorkload(host, namespace, name)] : [];
    return host.platform === "kubernetes" ? [kubernetesWorkload(host, namespace, { kind, name })] : [];
  });
}
