// What Flux's source and kustomize controllers do. No contract checks it, since the test bed runs neither.
import { createHash } from "node:crypto";
import type { Json } from "./json.ts";
import { workQueue, type Controller } from "./kubernetes-controllers.ts";
import { groupOf, isSourceKind, timestamp, type KubeObject } from "./kubernetes-kinds.ts";
import { refOf, type KubernetesChange, type KubernetesStore, type ObjectRef } from "./kubernetes-store.ts";
import type { ModelWorld } from "./wire.ts";

const FINALIZER = "finalizers.fluxcd.io";

export interface FluxOptions {
  /**
   * Whether what a source's tag (or else its branch, range or commit) points at is healthy. A source fetches any
   * reference, and it is its Kustomizations that fail. Default: always.
   */
  acceptsRef?(tag: string): boolean;
}

interface Verdict {
  ready: boolean;
  reason: string;
  message: string;
  /** Further members of the status. */
  status?: Json;
}

/** It acts on changes alone, and not at each object's interval, since no repository here ever moves. */
export class FluxController implements Controller {
  readonly #enqueue: (ref: ObjectRef) => void;

  constructor(
    private readonly world: ModelWorld,
    private readonly store: KubernetesStore,
    private readonly options: FluxOptions,
  ) {
    this.#enqueue = workQueue(world, [300, 3000], (ref) => this.#reconcile(ref));
  }

  notice({ kind, namespace, name, object }: KubernetesChange): void {
    if (kind !== "Kustomization" && !isSourceKind(kind)) return;
    if (object) this.#enqueue({ kind, namespace, name });
    for (const other of this.store.list("Kustomization", namespace)) {
      const { sourceRef, dependsOn } = other.spec;
      const needs: Json[] = kind === "Kustomization" ? (dependsOn ?? []) : [sourceRef];
      if (needs.some((needed) => needed.name === name)) this.#enqueue(refOf(other));
    }
  }

  #reconcile(ref: ObjectRef): void {
    const object = this.store.find(ref);
    if (!object) return;
    const { finalizers = [], deletionTimestamp } = object.metadata;
    if (deletionTimestamp) {
      this.store.patch(ref, { metadata: { finalizers: finalizers.filter((each) => each !== FINALIZER) } });
      return;
    }
    if (!finalizers.includes(FINALIZER))
      this.store.patch(ref, { metadata: { finalizers: [...finalizers, FINALIZER] } });
    if (object.spec.suspend) return;
    this.#report(object, ref.kind === "Kustomization" ? this.#apply(object) : this.#fetch(object));
  }

  #fetch(source: KubeObject): Verdict {
    const revision = revisionOf(source);
    const former = source.status.artifact;
    const artifact =
      former?.revision === revision ? former : { revision, lastUpdateTime: timestamp(this.world.nowMs()) };
    const message = `stored artifact for revision '${revision}'`;
    return { ready: true, reason: "Succeeded", message, status: { artifact } };
  }

  #apply({ metadata: { namespace = "" }, spec: { sourceRef, dependsOn = [] } }: KubeObject): Verdict {
    const source = this.store.find({ kind: sourceRef.kind, namespace, name: sourceRef.name });
    const revision: string | undefined = source?.status.artifact?.revision;
    if (!revision) {
      const missing = `${sourceRef.kind}.${groupOf(sourceRef.kind)} "${sourceRef.name}" not found`;
      return { ready: false, reason: "ArtifactFailed", message: source ? "Source artifact not found" : missing };
    }
    for (const { name } of dependsOn) {
      const dependency = this.store.find({ kind: "Kustomization", namespace, name });
      const isReady = dependency && isReadyNow(dependency);
      const sharesSource = dependency?.spec.sourceRef.name === sourceRef.name;
      if (isReady && (!sharesSource || dependency.status.lastAppliedRevision === revision)) continue;
      return { ready: false, reason: "DependencyNotReady", message: `dependency '${namespace}/${name}' is not ready` };
    }
    const attempted = { lastAttemptedRevision: revision };
    if (this.options.acceptsRef?.(tagOf(revision)) === false) {
      return { ready: false, reason: "HealthCheckFailed", message: "health check failed", status: attempted };
    }
    const status = { ...attempted, lastAppliedRevision: revision };
    return { ready: true, reason: "ReconciliationSucceeded", message: `Applied revision: ${revision}`, status };
  }

  /** After a failure Flux records the generation on the condition alone. */
  #report(object: KubeObject, { ready, reason, message, status }: Verdict): void {
    const observedGeneration = object.metadata.generation;
    const verdict = ready ? "True" : "False";
    const former = readyCondition(object);
    const lastTransitionTime = former?.status === verdict ? former.lastTransitionTime : timestamp(this.world.nowMs());
    const conditions = [{ type: "Ready", status: verdict, reason, message, lastTransitionTime, observedGeneration }];
    this.store.setStatus(refOf(object), {
      ...object.status,
      ...status,
      ...(ready && { observedGeneration }),
      conditions,
    });
  }
}

function readyCondition({ status }: KubeObject): Json | undefined {
  return status.conditions?.find(({ type }: Json) => type === "Ready");
}

function isReadyNow(object: KubeObject): boolean {
  return readyCondition(object)?.status === "True" && object.status.observedGeneration === object.metadata.generation;
}

/** Such as `v1.2.0@sha1:...`. A Bucket has no reference, so its name stands in for one. */
function revisionOf({ kind, spec: { ref = {}, url, endpoint, bucketName } }: KubeObject): string {
  const unnamed = bucketName ?? (kind === "GitRepository" ? "master" : "latest");
  const tag = ref.tag ?? ref.branch ?? ref.semver ?? ref.commit ?? ref.digest ?? unnamed;
  const algorithm = kind === "GitRepository" ? "sha1" : "sha256";
  return `${tag}@${algorithm}:${createHash(algorithm)
    .update(`${url ?? endpoint} ${tag}`)
    .digest("hex")}`;
}

/** The reference that an artifact's revision, or a Kustomization's `lastAppliedRevision`, came from. */
export function tagOf(revision: string): string {
  return revision.slice(0, revision.lastIndexOf("@"));
}
