import { FleetsyncError } from "../../common/errors.ts";
import type { ClusterHttp } from "../net/cluster-http.ts";
import type { ClusterEndpoint } from "../net/transport.ts";
import { kubePath, type KubeCall, type KubernetesApi, type KubernetesConnection } from "./api.ts";
import { isReply, refusal } from "./errors.ts";

const PAGE_SIZE = "2000";

export class KubernetesClient implements KubernetesApi {
  readonly endpoint: Readonly<ClusterEndpoint>;
  readonly #http: ClusterHttp;
  readonly #token: () => Promise<string> | string | undefined;

  constructor(http: ClusterHttp, { token, ...endpoint }: KubernetesConnection) {
    this.endpoint = { ...endpoint, tls: { ca: endpoint.tls.ca, servername: endpoint.tls.servername } };
    this.#http = http;
    this.#token = token;
  }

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

  async find<Body>(call: KubeCall): Promise<Body | undefined> {
    try {
      return await this.call<Body>(call);
    } catch (error) {
      if (isReply(error, 404)) return undefined;
      throw error;
    }
  }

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
