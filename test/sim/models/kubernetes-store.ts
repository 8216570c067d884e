import { mergePatch, sameJson, type Json } from "./json.ts";
import { isFluxKind, isWorkloadKind, KINDS, timestamp, type Kind, type KubeObject } from "./kubernetes-kinds.ts";
import { validate, withDefaults } from "./kubernetes-schema.ts";
import { alreadyExists, conflict, invalid, namespaceTerminating, notFound } from "./kubernetes-status.ts";
import { Refusal, type ModelWorld } from "./wire.ts";

/** A Namespace's own `namespace` is empty. */
export interface ObjectRef {
  kind: Kind;
  namespace: string;
  name: string;
}

export interface KubernetesChange extends ObjectRef {
  /** None once it is gone. */
  object: KubeObject | undefined;
}

export interface Preconditions {
  uid?: string;
  resourceVersion?: string;
}

export function refOf({ kind, metadata: { namespace = "", name } }: KubeObject): ObjectRef {
  return { kind, namespace, name };
}

export function keyOf({ kind, namespace, name }: ObjectRef): string {
  return `${kind}/${namespace}/${name}`;
}

/** The API server's rules for a write, whoever makes it: the wire, a controller or another tool. */
export class KubernetesStore {
  readonly #objects = new Map<Kind, Map<string, KubeObject>>();
  #revision = 100;

  constructor(
    private readonly world: ModelWorld,
    private readonly onChange: (change: KubernetesChange) => void,
  ) {}

  get resourceVersion(): string {
    return String(this.#revision);
  }

  find(ref: ObjectRef): KubeObject | undefined {
    return this.#objects.get(ref.kind)?.get(keyOf(ref));
  }

  get(ref: ObjectRef): KubeObject {
    const object = this.find(ref);
    if (!object) throw new Refusal(notFound(ref.kind, ref.name));
    return object;
  }

  list(kind: Kind, namespace?: string): KubeObject[] {
    const all = [...(this.#objects.get(kind)?.values() ?? [])];
    return namespace ? all.filter(({ metadata }) => metadata.namespace === namespace) : all;
  }

  create(kind: Kind, namespace: string, body: Json): KubeObject {
    const ref = { kind, namespace, name: body.metadata?.name ?? "" };
    if (
      kind !== "Namespace" &&
      this.get({ kind: "Namespace", namespace: "", name: namespace }).metadata.deletionTimestamp
    ) {
      throw new Refusal(namespaceTerminating(kind, namespace, ref.name));
    }
    const metadata = {
      ...body.metadata,
      name: ref.name,
      namespace: namespace || undefined,
      uid: this.world.uuid(),
      generation: isWorkloadKind(kind) || isFluxKind(kind) ? 1 : undefined,
      creationTimestamp: timestamp(this.world.nowMs()),
      deletionTimestamp: undefined,
    };
    const object = admit({ ...body, apiVersion: KINDS[kind].apiVersion, kind, metadata, status: firstStatus(kind) });
    if (this.find(ref)) throw new Refusal(alreadyExists(kind, ref.name));
    return this.#save(object);
  }

  /** A merge patch. Its `metadata.uid` and `metadata.resourceVersion` are the preconditions, and `status` is ignored. */
  patch(ref: ObjectRef, patch: Json): KubeObject {
    const old = this.get(ref);
    const merged: KubeObject = mergePatch(old, patch);
    const { resourceVersion, generation, creationTimestamp, deletionTimestamp } = old.metadata;
    if ((merged.metadata.resourceVersion ?? resourceVersion) !== resourceVersion) {
      const why = "the object has been modified; please apply your changes to the latest version and try again";
      throw new Refusal(conflict(ref.kind, ref.name, why));
    }
    const metadata = { ...merged.metadata, resourceVersion, generation, creationTimestamp, deletionTimestamp };
    const next = admit({ ...merged, metadata, status: old.status }, old);
    if (sameJson(next, old)) return old;
    if (deletionTimestamp && !isHeld(next)) {
      this.remove(ref);
      return next;
    }
    if (generation && movesGeneration(old, next)) next.metadata.generation = generation + 1;
    return this.#save(next);
  }

  setStatus(ref: ObjectRef, status: Json): KubeObject {
    const old = this.get(ref);
    return sameJson(status, old.status) ? old : this.#save({ ...old, status });
  }

  /** Gives the object if finalizers keep it. */
  delete(ref: ObjectRef, preconditions: Preconditions = {}): KubeObject | undefined {
    const old = this.get(ref);
    for (const field of ["uid", "resourceVersion"] as const) {
      if ((preconditions[field] ?? old.metadata[field]) === old.metadata[field]) continue;
      const why = `the ${field} in the precondition (${preconditions[field]}) does not match the one in record`;
      throw new Refusal(conflict(ref.kind, ref.name, why));
    }
    if (!isHeld(old)) return void this.remove(ref);
    if (old.metadata.deletionTimestamp) return old;
    const { generation } = old.metadata;
    const deletionTimestamp = timestamp(this.world.nowMs());
    const metadata = { ...old.metadata, deletionTimestamp, generation: generation && generation + 1 };
    return this.#save({ ...old, metadata, ...(ref.kind === "Namespace" && { status: { phase: "Terminating" } }) });
  }

  /** Whatever finalizers it has. */
  remove({ kind, namespace, name }: ObjectRef): void {
    this.#objects.get(kind)?.delete(keyOf({ kind, namespace, name }));
    this.#revision++;
    this.onChange({ kind, namespace, name, object: undefined });
  }

  #save(next: KubeObject): KubeObject {
    const object = { ...next, metadata: { ...next.metadata, resourceVersion: String(++this.#revision) } };
    const ref = refOf(object);
    if (!this.#objects.has(ref.kind)) this.#objects.set(ref.kind, new Map());
    this.#objects.get(ref.kind)!.set(keyOf(ref), object);
    this.onChange({ ...ref, object });
    return object;
  }
}

function admit(sent: KubeObject, old?: KubeObject): KubeObject {
  const object = withDefaults(sent);
  const cause = validate(object, old);
  if (cause) throw new Refusal(invalid(object.kind, object.metadata.name, cause));
  return object;
}

function firstStatus(kind: Kind): Json | undefined {
  if (kind === "Namespace") return { phase: "Active" };
  if (isFluxKind(kind)) return { observedGeneration: -1 };
  return isWorkloadKind(kind) ? {} : undefined;
}

/** A Namespace always waits for its controller. */
function isHeld({ kind, metadata }: KubeObject): boolean {
  return kind === "Namespace" || !!metadata.finalizers;
}

/** A Deployment's annotations count too, because they are copied to its ReplicaSets. */
function movesGeneration(old: KubeObject, next: KubeObject): boolean {
  if (!sameJson(old.spec, next.spec)) return true;
  return old.kind === "Deployment" && !sameJson(old.metadata.annotations, next.metadata.annotations);
}
