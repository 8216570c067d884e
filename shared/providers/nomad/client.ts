import { FleetsyncError } from "../../common/errors.ts";
import { ClusterHttp, type ClusterEndpoint } from "../net/cluster-http.ts";
import { isNomadReply, refusal } from "./errors.ts";

export interface NomadConnection extends ClusterEndpoint {
  region?: string;
  token?: string;
  headers?: Record<string, string>;
}

export interface NomadCall {
  /** Completes "refused to ...", such as `read the job 'api'`. */
  what: string;
  method?: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  /** Undefined members are left out. */
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  /** Lets an error quote Nomad. Only for calls that carry nothing secret. */
  quote?: boolean;
}

/** A path in which each interpolated value is one segment, whatever it holds. */
export function nomadPath(literals: TemplateStringsArray, ...values: string[]): string {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

/** Nomad allows 100 connections from an address and resets the rest, so the pool keeps `ClusterHttp`'s small size. */
export class NomadClient {
  readonly name: string;
  readonly region: string | undefined;
  readonly #http: ClusterHttp;
  readonly #headers: Record<string, string>;

  constructor({ region, token, headers = {}, ...endpoint }: NomadConnection) {
    this.name = endpoint.name;
    this.region = region;
    this.#http = new ClusterHttp(endpoint);
    this.#headers = {
      "user-agent": "fleetsync",
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
      "content-type": "application/json",
      ...(token && { "x-nomad-token": token }),
    };
  }

  /** Throws a `NomadError` for any status but 2xx. An empty reply gives null. */
  async call<Body>(call: NomadCall): Promise<Body> {
    const { method = "GET", path, body, what, quote = false } = call;
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries({ ...call.query, region: this.region })) {
      if (value !== undefined) query.set(name, String(value));
    }
    const reply = await this.#http.send({
      method,
      path: query.size > 0 ? `${path}?${query.toString()}` : path,
      body: JSON.stringify(body),
      headers: this.#headers,
    });
    if (reply.status >= 300) throw refusal(reply, { cluster: this.name, what, quote });
    try {
      return JSON.parse(reply.text || "null") as Body;
    } catch {
      throw notNomad(this.name);
    }
  }

  /** Resolves to nothing when there is no such object. */
  async find<Body>(call: NomadCall): Promise<Body | undefined> {
    try {
      return (await this.call<Body | null>(call)) ?? undefined;
    } catch (error) {
      if (isNomadReply(error, 404)) return undefined;
      throw error;
    }
  }

  /** Nomad pages only when it is asked to. It leaves out, with no error, what the token may not see. */
  async list<Item>(call: NomadCall): Promise<Item[]> {
    const items = (await this.call<Item[] | null>(call)) ?? [];
    if (!Array.isArray(items)) throw notNomad(this.name);
    return items;
  }

  /** For writes that Nomad would accept for a namespace that does not exist. */
  async requireNamespace(namespace: string): Promise<void> {
    const what = `read the namespace '${namespace}'`;
    try {
      if (await this.find({ what, path: nomadPath`/v1/namespace/${namespace}` })) return;
    } catch (error) {
      // A token with rights on Variables alone may not ask, and may still write.
      if (isNomadReply(error, 403)) return;
      throw error;
    }
    const problem = `The cluster '${this.name}' has no namespace '${namespace}'.`;
    throw new FleetsyncError("NamespaceNotFound", { problem, remedy: "Create it." });
  }
}

export function notNomad(name: string): FleetsyncError {
  return new FleetsyncError("ClusterRequestFailed", {
    problem: `The address of the cluster '${name}' does not answer as Nomad does.`,
    remedy: "Check its properties.address.",
  });
}
