import { compareText, mergePatch, type Json } from "./json.ts";
import { ALL_KINDS, apiPath, groupOf, isFluxKind, KINDS, timestamp } from "./kubernetes-kinds.ts";
import type { KubeObject } from "./kubernetes-kinds.ts";
import { deleted, notFound } from "./kubernetes-status.ts";
import { keyOf, refOf, type KubernetesStore, type ObjectRef } from "./kubernetes-store.ts";
import { jsonReply, NotModelled, parseTarget, textReply } from "./wire.ts";
import type { ModelWorld, WireReply, WireRequest } from "./wire.ts";

const RESOURCE_PATH =
  /^(\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const KIND_AT = new Map(ALL_KINDS.map((kind) => [`${apiPath(kind)}/${KINDS[kind].plural}`, kind]));
const FLUX_KINDS = ALL_KINDS.filter(isFluxKind);
const META = "meta.k8s.io/v1";

export interface ApiOptions {
  /** As `/version` gives it. Default: v1.34.3. */
  gitVersion?: string;
  /** Whether Flux's CRDs are installed. Default: true. */
  flux?: boolean;
}

/** The API server's routes, for a caller that is authenticated and may do anything. */
export class KubernetesApi {
  constructor(
    private readonly world: ModelWorld,
    private readonly store: KubernetesStore,
    private readonly options: ApiOptions,
  ) {}

  route(request: WireRequest): WireReply {
    const { pathname, query } = parseTarget(request, ["labelSelector", "limit", "continue"]);
    if (this.options.flux === false && pathname.includes(".fluxcd.io")) {
      return { ...textReply(404, "404 page not found\n"), headers: { "audit-id": "modelled" } };
    }
    const [, api, namespace = "", plural, name = "", subresource] = RESOURCE_PATH.exec(pathname) ?? [];
    const kind = KIND_AT.get(`${api}/${plural}`);
    if (!kind) return this.#discover(request, pathname);

    const ref = { kind, namespace: decodeURIComponent(namespace), name: decodeURIComponent(name) };
    const body: Json = request.body ? JSON.parse(request.body) : {};
    const metadataOnly = request.headers.accept?.includes("as=PartialObjectMetadata") ?? false;
    const show = (status: number, object: KubeObject) => jsonReply(status, metadataOnly ? metadataOf(object) : object);
    if (request.method === "PATCH" && request.headers["content-type"] !== "application/merge-patch+json") {
      throw new NotModelled(`a patch of the type ${request.headers["content-type"]}`);
    }
    switch (`${request.method} ${subresource ?? (name ? "object" : "collection")}`) {
      case "GET collection":
        return this.#list(ref, query, metadataOnly);
      case "POST collection":
        return show(201, this.store.create(kind, ref.namespace, body));
      case "GET object": {
        const object = this.store.find(ref);
        return object ? show(200, object) : notFound(kind, ref.name);
      }
      case "PATCH object":
        return show(200, this.store.patch(ref, body));
      case "PATCH status":
        return show(200, this.store.setStatus(ref, mergePatch(this.store.get(ref).status, body.status)));
      case "DELETE object": {
        const object = this.store.get(ref);
        const kept = this.store.delete(ref, body.preconditions);
        if (kept) return show(200, kept);
        return kind === "ServiceAccount" ? show(200, object) : deleted(object);
      }
      case "POST token":
        if (kind === "ServiceAccount") return this.#issueToken(ref, body.spec);
    }
    throw new NotModelled(request);
  }

  #discover(request: WireRequest, pathname: string): WireReply {
    if (request.method !== "GET") throw new NotModelled(request);
    if (pathname === "/version") return jsonReply(200, { gitVersion: this.options.gitVersion ?? "v1.34.3" });
    const served = FLUX_KINDS.filter((kind) => pathname === apiPath(kind));
    if (served[0]) {
      const resources = served.map((kind) => ({ name: KINDS[kind].plural, kind, namespaced: true }));
      const groupVersion = KINDS[served[0]].apiVersion;
      return jsonReply(200, { kind: "APIResourceList", apiVersion: "v1", groupVersion, resources });
    }
    const member = FLUX_KINDS.find((kind) => pathname === `/apis/${groupOf(kind)}`);
    if (!member) throw new NotModelled(request);
    const versions = [{ groupVersion: KINDS[member].apiVersion, version: KINDS[member].apiVersion.split("/")[1] }];
    return jsonReply(200, { kind: "APIGroup", apiVersion: "v1", name: groupOf(member), versions });
  }

  /** A later page shows the present, where a real server's shows the time of the first. */
  #list({ kind, namespace }: ObjectRef, query: URLSearchParams, metadataOnly: boolean): WireReply {
    const selects = labelSelector(query.get("labelSelector"));
    const after = Buffer.from(query.get("continue") ?? "", "base64url").toString();
    const matches = this.store
      .list(kind, namespace)
      .filter(selects)
      .map((object) => ({ key: keyOf(refOf(object)), object }))
      .filter(({ key }) => key > after)
      .sort((a, b) => compareText(a.key, b.key));
    const page = matches.slice(0, Number(query.get("limit")) || undefined);
    const next = page.length < matches.length ? Buffer.from(page.at(-1)!.key).toString("base64url") : undefined;
    return jsonReply(200, {
      kind: metadataOnly ? "PartialObjectMetadataList" : `${kind}List`,
      apiVersion: metadataOnly ? META : KINDS[kind].apiVersion,
      metadata: { resourceVersion: this.store.resourceVersion, continue: next },
      items: metadataOnly && page.length === 0 ? null : page.map(({ object }) => listed(object, metadataOnly)),
    });
  }

  /** A JWT with a real one's subject, audience and expiry, and no signature that could be checked. */
  #issueToken(ref: ObjectRef, spec: { audiences?: string[]; expirationSeconds?: number } = {}): WireReply {
    this.store.get(ref);
    const exp = Math.floor(this.world.nowMs() / 1000) + (spec.expirationSeconds ?? 3600);
    const claims = { sub: `system:serviceaccount:${ref.namespace}:${ref.name}`, aud: spec.audiences, exp };
    const parts = [{ alg: "RS256" }, claims, this.world.uuid()];
    const token = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    const status = { token, expirationTimestamp: timestamp(exp * 1000) };
    return jsonReply(201, { kind: "TokenRequest", apiVersion: "authentication.k8s.io/v1", spec, status });
  }
}

function metadataOf({ metadata }: KubeObject): Json {
  return { kind: "PartialObjectMetadata", apiVersion: META, metadata };
}

/** Only a custom resource names its kind inside a list. */
function listed(object: KubeObject, metadataOnly: boolean): Json {
  if (metadataOnly) return metadataOf(object);
  return isFluxKind(object.kind) ? object : { ...object, kind: undefined, apiVersion: undefined };
}

function labelSelector(text: string | null): (object: KubeObject) => boolean {
  const terms = (text ? text.split(",") : []).map((term) => {
    const [, key, value] = /^([\w./-]+)(?:=([\w.-]*))?$/.exec(term) ?? [];
    if (!key) throw new NotModelled(`the label selector '${term}'`);
    return { key, value };
  });
  return ({ metadata: { labels = {} } }) =>
    terms.every(({ key, value }) => key in labels && (value ?? labels[key]) === labels[key]);
}
