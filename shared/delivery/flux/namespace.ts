import { LRUCache } from "lru-cache";
import type { Host } from "../../clusters/host/host.ts";
import { targetChanged } from "../../clusters/ownership/fence.ts";
import { FleetsyncError, hasCode } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { perService, type ResourceContext } from "../../framework/define.ts";
import { kubePath, type KubeCall, type KubernetesApi } from "../../providers/kubernetes/api.ts";
import { isReply } from "../../providers/kubernetes/errors.ts";
import { SharedReads } from "../../providers/net/shared-reads.ts";
import { isFluxKind, KINDS, type FluxSite, type LiveObject, type Kind, type ObjectName } from "./plan.ts";

// Stored in users' clusters, so part of the stored format.
export const CONFIGURATION_LABEL = "fleetsync/flux-configuration";
/** Flux puts these on whatever a Kustomization applies. */
export const APPLIED_BY_NAME = "kustomize.toolkit.fluxcd.io/name";
export const APPLIED_BY_NAMESPACE = "kustomize.toolkit.fluxcd.io/namespace";

type KubeObject = Omit<LiveObject, keyof ObjectName>;

const listings = perService((runtime) => new SharedReads<LiveObject[]>(runtime));
/**
 * When this process last sent a write for each owner. A shared list from before then may lack that write, so the owner
 * does not reuse it.
 */
const lastWrites = perService(() => new LRUCache<string, number>({ maxSize: 20_000, sizeCalculation: () => 1 }));

/**
 * A Kubernetes client for one configuration's namespace. Its list calls cover all configurations there, and are shared
 * among them.
 */
export class FluxNamespace {
  readonly site: FluxSite;
  readonly clusterName: string;
  readonly #client: KubernetesApi;
  readonly #revision: string;
  readonly #context: ResourceContext;

  constructor(host: Host, site: FluxSite, context: ResourceContext) {
    if (host.platform !== "kubernetes") {
      throw new FleetsyncError("InvalidResourceType", { problem: `Flux does not run on '${site.clusterId}'.` });
    }
    this.site = site;
    this.clusterName = host.name;
    this.#client = host.client;
    this.#revision = host.revision;
    this.#context = context;
  }

  describe({ kind, name }: ObjectName): string {
    return `${kind} '${this.site.namespace}/${name}'`;
  }

  describeInCluster(named: ObjectName): string {
    return `${this.describe(named)} in the cluster '${this.clusterName}'`;
  }

  /** The objects of this kind that any configuration has marked. A kind that the cluster lacks has none. */
  list(kind: Kind): Promise<LiveObject[]> {
    return this.#list(kind, this.site.namespace, CONFIGURATION_LABEL);
  }

  /** What this namespace's Kustomizations have applied, as far as the credential can see. */
  async helmReleases(): Promise<LiveObject[]> {
    const { namespace, scope } = this.site;
    for (const within of scope === "cluster" ? [undefined, namespace] : [namespace]) {
      try {
        return await this.#list("HelmRelease", within, `${APPLIED_BY_NAMESPACE}=${namespace}`);
      } catch (error) {
        if (!isReply(error, 403)) throw error;
      }
    }
    return [];
  }

  async read(named: ObjectName): Promise<LiveObject | undefined> {
    const object = await this.#client.find<KubeObject>({
      what: `read the ${this.describe(named)}`,
      path: this.#path(named),
    });
    return object && found(named.kind, object);
  }

  async create(named: ObjectName, body: JsonObject): Promise<LiveObject> {
    const { kind } = named;
    const path = collectionPath(kind, this.site.namespace);
    const call = { method: "POST", path, body: { apiVersion: KINDS[kind].apiVersion, kind, ...body } } as const;
    try {
      return found(kind, await this.#write("create", named, call));
    } catch (error) {
      if (!hasCode(error, "NamespaceNotFound")) throw error;
    }
    await this.#createNamespace();
    return found(kind, await this.#write("create", named, call));
  }

  /** A merge patch that applies only to the very version that was seen. */
  async patch(seen: LiveObject, patch: JsonObject & { metadata: JsonObject }): Promise<LiveObject> {
    const body = { ...patch, metadata: { ...patch.metadata, ...precondition(seen) } };
    return found(seen.kind, await this.#write("update", seen, { method: "PATCH", path: this.#path(seen), body }));
  }

  async delete(seen: LiveObject): Promise<void> {
    const body = { preconditions: precondition(seen) };
    await this.#write("delete", seen, { method: "DELETE", path: this.#path(seen), body });
  }

  /**
   * Whether the namespace must be created. A credential that may not read namespaces is confined to one that someone
   * has made, so a 403 gives false.
   */
  async isMissing(): Promise<boolean> {
    const { namespace } = this.site;
    try {
      const path = kubePath`/api/v1/namespaces/${namespace}`;
      return !(await this.#client.find({ what: `read the namespace '${namespace}'`, path }));
    } catch (error) {
      if (isReply(error, 403)) return false;
      throw error;
    }
  }

  /** Asks the discovery API, which every account may read, whereas reading CRDs takes a right of its own. */
  async requireFlux(kinds: readonly Kind[]): Promise<void> {
    const what = "list its APIs";
    for (const kind of new Set(kinds.filter(isFluxKind))) {
      const { apiVersion, plural } = KINDS[kind];
      const served = await this.#client.find<{ resources?: { name: string }[] }>({ what, path: `/apis/${apiVersion}` });
      if (served?.resources?.some(({ name }) => name === plural)) continue;
      const older = served ?? (await this.#client.find({ what, path: `/apis/${apiVersion.split("/")[0]}` }));
      throw new FleetsyncError(older ? "FluxTooOld" : "FluxNotInstalled", {
        problem: `The cluster '${this.clusterName}' does not serve Flux's ${kind} as ${apiVersion}.`,
        remedy: `${older ? "Upgrade to" : "Install"} Flux 2.6 or later there, with 'flux install'.`,
      });
    }
  }

  #list(kind: Kind, namespace: string | undefined, labelSelector: string): Promise<LiveObject[]> {
    const context = this.#context;
    const path = collectionPath(kind, namespace);
    const notBefore = Math.max(context.freshAfter, lastWrites(context).get(this.site.owner.uid) ?? 0);
    return listings(context).read(`${this.#revision} ${path} ${labelSelector}`, notBefore, async () => {
      const what = `list the ${KINDS[kind].plural} in '${namespace ?? "all namespaces"}'`;
      try {
        const call = { what, path, query: { labelSelector }, metadataOnly: !isFluxKind(kind) };
        return (await this.#client.list<KubeObject>(call)).map((object) => found(kind, object));
      } catch (error) {
        if (isReply(error, 404)) return [];
        throw error;
      }
    });
  }

  async #write(verb: string, named: ObjectName, call: Omit<KubeCall, "what">): Promise<KubeObject> {
    const isSecret = named.kind === "Secret";
    const what = `${verb} the ${this.describe(named)}`;
    try {
      return await this.#client.call<KubeObject>({ ...call, what, quote: !isSecret, metadataOnly: isSecret });
    } catch (error) {
      const changed = isReply(error, 409) || (call.method !== "POST" && isReply(error, 404));
      throw changed ? targetChanged(this.describeInCluster(named)) : error;
    } finally {
      lastWrites(this.#context).set(this.site.owner.uid, this.#context.runtime.monotonicMs());
    }
  }

  /** The namespace gets no owner label and is never deleted, since other things may be put in it later. */
  async #createNamespace(): Promise<void> {
    const name = this.site.namespace;
    const body = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    try {
      await this.#client.call({
        what: `create the namespace '${name}'`,
        method: "POST",
        path: "/api/v1/namespaces",
        body,
      });
    } catch (error) {
      if (!isReply(error, 409)) throw error;
    }
  }

  #path({ kind, name }: ObjectName): string {
    return collectionPath(kind, this.site.namespace) + kubePath`/${name}`;
  }
}

function collectionPath(kind: Kind, namespace: string | undefined): string {
  const { apiVersion, plural } = KINDS[kind];
  const within = namespace === undefined ? "" : kubePath`/namespaces/${namespace}`;
  return `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}${within}/${plural}`;
}

function found(kind: Kind, object: KubeObject): LiveObject {
  return { ...object, kind, name: object.metadata.name };
}

function precondition({ metadata: { uid, resourceVersion } }: LiveObject): { uid: string; resourceVersion: string } {
  return { uid, resourceVersion };
}
