import type { Health } from "./workload.ts";

/** The fields of the three kinds that matter here. Kubernetes leaves a count out when it is zero. */
export interface KubeWorkload {
  metadata: { uid: string; resourceVersion: string; generation?: number };
  spec: {
    replicas?: number;
    paused?: boolean;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
    template: { metadata?: { annotations?: Record<string, string> } };
  };
  status?: {
    observedGeneration?: number;
    conditions?: { type: string; reason?: string }[];
    replicas?: number;
    updatedReplicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    currentRevision?: string;
    updateRevision?: string;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberAvailable?: number;
  };
}

export type KubeKind = keyof typeof AWAITED;

/** For each kind, what its rollout still waits for, if anything. */
const AWAITED = { Deployment: awaitedByDeployment, StatefulSet: awaitedByStatefulSet, DaemonSet: awaitedByDaemonSet };

/** Judges a workload's rollout by the rules of `kubectl rollout status`. */
export function judgeRollout(kind: KubeKind, workload: KubeWorkload, description: string): Health {
  const { metadata, spec, status = {} } = workload;
  if (spec.updateStrategy?.type === "OnDelete") {
    const problem = `The ${description} has the OnDelete strategy, so it does not roll out. Use RollingUpdate.`;
    return { state: "failed", problem };
  }
  // Until the controller has observed this generation, the status describes the pods of an earlier one.
  if ((status.observedGeneration ?? 0) < (metadata.generation ?? 1)) {
    return { state: "progressing", waitingFor: `the controller to see the newest version of the ${description}` };
  }
  if (status.conditions?.some(({ type, reason }) => type === "Progressing" && reason === "ProgressDeadlineExceeded")) {
    return { state: "failed", problem: `The ${description} did not roll out within its progress deadline.` };
  }
  const awaited = AWAITED[kind](workload);
  if (!awaited) return { state: "healthy" };
  return {
    state: "progressing",
    waitingFor: `the ${description}${spec.paused ? ", which is paused," : ""} ${awaited}`,
  };
}

function tooFew(have: number | undefined, want: number, what: string): string | undefined {
  return (have ?? 0) < want ? `to have ${want} ${what} (it has ${have ?? 0})` : undefined;
}

function awaitedByDeployment({ spec, status = {} }: KubeWorkload): string | undefined {
  const { replicas = 0, updatedReplicas = 0, availableReplicas } = status;
  // The count of available pods includes old ones, so it means something only once those are gone.
  return (
    tooFew(updatedReplicas, spec.replicas ?? 1, "updated pods") ??
    (replicas > updatedReplicas ? `to end its old pods (it has ${replicas - updatedReplicas})` : undefined) ??
    tooFew(availableReplicas, updatedReplicas, "available pods")
  );
}

function awaitedByStatefulSet({ spec, status = {} }: KubeWorkload): string | undefined {
  const { replicas = 1, updateStrategy } = spec;
  const unready = tooFew(status.readyReplicas, replicas, "ready pods");
  if (unready) return unready;
  if (replicas === 0 && status.updatedReplicas) return "to end its pods";
  const rolling = updateStrategy?.rollingUpdate;
  // Pods below the partition keep their version, so the two revisions need never meet.
  if (rolling) return tooFew(status.updatedReplicas, replicas - (rolling.partition ?? 0), "updated pods");
  return status.currentRevision === status.updateRevision ? undefined : "to move every pod to its newest revision";
}

function awaitedByDaemonSet({ status = {} }: KubeWorkload): string | undefined {
  const wanted = status.desiredNumberScheduled ?? 0;
  return (
    tooFew(status.updatedNumberScheduled, wanted, "updated pods") ??
    tooFew(status.numberAvailable, wanted, "available pods")
  );
}
