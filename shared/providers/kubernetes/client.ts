import { FleetsyncError } from "../../common/errors.ts";
import { ClusterHttp, type ClusterEndpoint } from "../net/cluster-http.ts";
import { isReply, refusal } from "./errors.ts";
import type { KubeConnection } from "./kubeconfig.ts";

const PAGE_SIZE = "2000";

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  deletionTimestamp?: string;
  finalizers?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string }[];
}

export interface KubeCall {
  /** Completes "refused to ...", such as `read the Secret 'shop/db'`. */
  what: string;
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string>;
  /** A string is sent as it is. */
  body?: unknown;
  /** Default: a merge patch for PATCH, and otherwise plain JSON. */
  contentType?: string;
  /** Asks for the metadata alone, which is smaller and holds no values. */
  metadataOnly?: boolean;
  /** Lets an error quote the server. Only for calls that carry nothing secret. */
  quote?: boolean;
}

/** A path in which each interpolated value is one segment, whatever it holds. */
export function kubePath(literals: TemplateStringsArray, ...values: string[]): string {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

export class KubernetesClient {
  readonly endpoint: Readonly<ClusterEndpoint>;
  readonly #http: ClusterHttp;
  readonly #token: () => Promise<string> | string | undefined;

  constructor(endpoint: ClusterEndpoint, token: () => Promise<string> | string | undefined) {
    this.endpoint = { ...endpoint, tls: { ca: endpoint.tls.ca, servername: endpoint.tls.servername } };
    this.#http = new ClusterHttp(endpoint);
    this.#token = token;
  }

  static fromKubeconfig(
    name: string,
    { server, ca, serverName, proxyUrl, credential }: KubeConnection,
  ): KubernetesClient {
    const secret = credential.reveal();
    const identity = "token" in secret ? {} : { cert: secret.certificate, key: secret.key };
    const endpoint = { name, url: server, proxyUrl, tls: { ca, servername: serverName, ...identity } };
    return new KubernetesClient(endpoint, () => ("token" in secret ? secret.token : undefined));
  }

  /** Throws a `KubernetesError` for any status but 2xx. */
  async call<Body>(call: KubeCall, metadataKind = "PartialObjectMetadata"): Promise<Body> {
    const { method = "GET", path, query, body, what, quote = false } = call;
    const token = await this.#token();
    const reply = await this.#http.send({
      method,
      path: query ? `${path}?${new URLSearchParams(query).toString()}` : path,
      body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        "user-agent": "fleetsync",
        "content-type": call.contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json"),
        accept: `${call.metadataOnly ? `application/json;as=${metadataKind};g=meta.k8s.io;v=v1,` : ""}application/json`,
      },
    });
    if (reply.status >= 300) throw refusal(reply, { cluster: this.#http.name, what, quote });
    try {
      return JSON.parse(reply.text) as Body;
    } catch {
      throw notKubernetes(this.#http.name);
    }
  }

  /** Resolves to nothing when there is no such object. */
  async find<Body>(call: KubeCall): Promise<Body | undefined> {
    try {
      return await this.call<Body>(call);
    } catch (error) {
      if (isReply(error, 404)) return undefined;
      throw error;
    }
  }

  /** Every page of a list. */
  async list<Item>(call: KubeCall): Promise<Item[]> {
    const items: Item[] = [];
    let next: string | undefined;
    do {
      const query = { ...call.query, limit: PAGE_SIZE, ...(next && { continue: next }) };
      const page = await this.call<{ items?: Item[] | null; metadata?: { continue?: string } }>(
        { ...call, query },
        "PartialObjectMetadataList",
      );
      items.push(...(page.items ?? []));
      next = page.metadata?.continue;
    } while (next);
    return items;
  }

  /** Any credential that the server accepts may ask this, also one confined to a namespace. */
  async version(): Promise<string> {
    const info = await this.find<{ gitVersion?: unknown } | null>({ what: "tell its version", path: "/version" });
    const version = /^v?(\d+\.\d+[\w.+-]{0,60})$/.exec(String(info?.gitVersion))?.[1];
    if (!version) throw notKubernetes(this.#http.name);
    return version;
  }

  async serviceAccountToken(
    { namespace, name }: { namespace: string; name: string },
    spec: { audiences?: string[]; expirationSeconds: number },
  ): Promise<{ token: string; expirationTimestamp: string }> {
    const reply = await this.find<{ status: { token: string; expirationTimestamp: string } }>({
      what: `issue a token for the ServiceAccount '${namespace}/${name}'`,
      method: "POST",
      path: kubePath`/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
      body: { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec },
    });
    if (reply) return reply.status;
    throw new FleetsyncError("ServiceAccountNotFound", {
      problem: `The cluster '${this.#http.name}' has no ServiceAccount '${namespace}/${name}'.`,
      remedy: "Create it.",
    });
  }
}

function notKubernetes(name: string): FleetsyncError {
  return new FleetsyncError("ClusterRequestFailed", {
    problem: `The address of the cluster '${name}' does not answer as a Kubernetes API server does.`,
    remedy: "Check the server in its kubeconfig.",
  });
}
