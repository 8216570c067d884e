// What kube-controller-manager and the kubelets do. No contract checks it, since the test bed runs neither.
import { sameJson, type Json } from "./json.ts";
import { ALL_KINDS, isWorkloadKind, type KubeObject } from "./kubernetes-kinds.ts";
import { keyOf, type KubernetesChange, type KubernetesStore, type ObjectRef } from "./kubernetes-store.ts";
import type { ModelWorld } from "./wire.ts";

export interface Controller {
  /** It must not write at once: the change's own writer has yet to be answered. */
  notice(change: KubernetesChange): void;
}

/** As client-go's: an object waits at most once, and its pass reads the state of that later moment. */
export function workQueue(world: ModelWorld, [leastMs, mostMs]: [number, number], reconcile: (ref: ObjectRef) => void) {
  const waiting = new Set<string>();
  return (ref: ObjectRef): void => {
    const key = keyOf(ref);
    if (waiting.has(key)) return;
    waiting.add(key);
    world.after(world.between(leastMs, mostMs), () => {
      waiting.delete(key);
      reconcile(ref);
    });
  };
}

/** Empties a terminating namespace, and removes it once no finalizer keeps anything in it. */
export function namespaceController(world: ModelWorld, store: KubernetesStore): Controller {
  const contents = (namespace: string) => ALL_KINDS.flatMap((kind) => store.list(kind, namespace));
  const enqueue = workQueue(world, [3000, 7000], (ref) => {
    if (!store.find(ref)?.metadata.deletionTimestamp) return;
    for (const { kind, metadata } of contents(ref.name)) {
      const inner = { kind, namespace: ref.name, name: metadata.name };
      if (store.find(inner)) store.delete(inner);
    }
    if (contents(ref.name).length === 0) store.remove(ref);
  });
  return {
    notice({ kind, namespace, name }) {
      const ref = { kind: "Namespace", namespace: "", name: kind === "Namespace" ? name : namespace } as const;
      if (store.find(ref)?.metadata.deletionTimestamp) enqueue(ref);
    },
  };
}

export interface WorkloadOptions {
  /** Whether pods become ready with this data, which is decoded from base64. Default: always. */
  acceptsSecret?(data: Record<string, string>): boolean;
}

/** The pods of one pod template. */
interface Rollout {
  ref: ObjectRef;
  template: Json;
  revision: string;
  /** The last revision that became ready. Its pods serve until this one does. */
  formerRevision?: string;
  /** What the pods read when they started. They cannot start while their Secret is missing. */
  startedWith?: Record<string, string>;
  ready: boolean;
  pastDeadline: boolean;
}

const DAEMON_NODES = 2;

export class WorkloadController implements Controller {
  readonly #rollouts = new Map<string, Rollout>();
  readonly #enqueue: (ref: ObjectRef) => void;

  constructor(
    private readonly world: ModelWorld,
    private readonly store: KubernetesStore,
    private readonly options: WorkloadOptions,
  ) {
    this.#enqueue = workQueue(world, [20, 500], (ref) => this.#reconcile(ref));
  }

  startedWith(ref: ObjectRef): Record<string, string> | undefined {
    return this.#rollouts.get(keyOf(ref))?.startedWith;
  }

  notice({ kind, namespace, name, object }: KubernetesChange): void {
    if (kind === "Secret" && object) {
      for (const { ref, template, startedWith } of this.#rollouts.values()) {
        if (!startedWith && ref.namespace === namespace && secretNameIn(template) === name) this.#enqueue(ref);
      }
    }
    if (!isWorkloadKind(kind)) return;
    if (!object) this.#rollouts.delete(keyOf({ kind, namespace, name }));
    else if (object.status.observedGeneration !== object.metadata.generation) this.#enqueue({ kind, namespace, name });
  }

  #reconcile(ref: ObjectRef): void {
    const workload = this.store.find(ref);
    if (!workload) return;
    const last = this.#rollouts.get(keyOf(ref));
    const isCurrent = last && sameJson(last.template, workload.spec.template);
    if (last && !isCurrent && workload.spec.paused) {
      return void this.store.setStatus(ref, { ...statusOf(workload, last), updatedReplicas: undefined });
    }
    const rollout = isCurrent ? last : this.#begin(ref, workload, last);
    if (!rollout.startedWith) this.#startPods(rollout);
    this.store.setStatus(ref, statusOf(workload, rollout));
  }

  #begin(ref: ObjectRef, { metadata, spec }: KubeObject, last: Rollout | undefined): Rollout {
    const rollout: Rollout = {
      ref,
      template: spec.template,
      revision: `${ref.name}-${metadata.generation}`,
      formerRevision: last?.ready ? last.revision : last?.formerRevision,
      ready: false,
      pastDeadline: false,
    };
    this.#rollouts.set(keyOf(ref), rollout);
    return rollout;
  }

  #startPods(rollout: Rollout): void {
    const name = secretNameIn(rollout.template);
    const secret = name ? this.store.find({ kind: "Secret", namespace: rollout.ref.namespace, name }) : undefined;
    if (name && !secret) return this.#awaitDeadline(rollout);
    rollout.startedWith = decodedData(secret);
    if (secret && this.options.acceptsSecret?.(rollout.startedWith) === false) return this.#awaitDeadline(rollout);
    this.#later(this.world.between(2000, 6000), rollout, { ready: true });
  }

  /** Only a Deployment has one. The other kinds wait for ever. */
  #awaitDeadline(rollout: Rollout): void {
    const seconds = this.store.get(rollout.ref).spec.progressDeadlineSeconds;
    if (seconds) this.#later(seconds * 1000, rollout, { pastDeadline: true });
  }

  #later(ms: number, rollout: Rollout, outcome: Partial<Rollout>): void {
    this.world.after(ms, () => {
      if (this.#rollouts.get(keyOf(rollout.ref)) !== rollout) return;
      Object.assign(rollout, outcome);
      this.#reconcile(rollout.ref);
    });
  }
}

export function decodedData(secret: KubeObject | undefined): Record<string, string> {
  const entries = Object.entries(secret?.data ?? {});
  return Object.fromEntries(entries.map(([key, text]) => [key, Buffer.from(text, "base64").toString()]));
}

function secretNameIn(template: Json): string | undefined {
  return template.spec?.containers?.[0]?.envFrom?.[0]?.secretRef?.name;
}

/** Until its first pod is ready, a rollout has only that one. Kubernetes leaves out a count of zero. */
function statusOf({ kind, metadata, spec }: KubeObject, rollout: Rollout): Json {
  const { ready, revision, formerRevision, pastDeadline } = rollout;
  const observedGeneration = metadata.generation;
  const wanted: number = spec.replicas ?? DAEMON_NODES;
  const updated = ready || !formerRevision ? wanted : Math.min(wanted, 1);
  // A Deployment adds the new pod to the old ones. The other kinds replace an old pod with it.
  const old = ready || !formerRevision ? 0 : wanted - (kind === "Deployment" ? 0 : updated);
  const available = (ready ? wanted : old) || undefined;
  if (kind === "DaemonSet") {
    const counts = { desiredNumberScheduled: wanted, updatedNumberScheduled: updated, numberAvailable: available };
    return { observedGeneration, ...counts };
  }
  const status = {
    observedGeneration,
    replicas: updated + old || undefined,
    updatedReplicas: updated || undefined,
    readyReplicas: available,
    availableReplicas: available,
  };
  if (kind === "StatefulSet") {
    return { ...status, updateRevision: revision, currentRevision: ready ? revision : (formerRevision ?? revision) };
  }
  const progressing =
    pastDeadline && !ready
      ? { status: "False", reason: "ProgressDeadlineExceeded" }
      : { status: "True", reason: ready ? "NewReplicaSetAvailable" : "ReplicaSetUpdated" };
  return { ...status, conditions: [{ type: "Progressing", ...progressing }] };
}
