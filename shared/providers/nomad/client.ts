import { FleetsyncError } from "../../common/errors.ts";
import type { ClusterHttp } from "../net/cluster-http.ts";
import type { NomadApi, NomadConnection } from "./api.ts";
import { nomadPath, type NomadCall } from "./calls.ts";
import { isNomadReply, notNomad, refusal } from "./errors.ts";
import { JobClient } from "./jobs.ts";
import { Variables } from "./variables.ts";

/**
 * Nomad allows 100 connections from one address and resets the rest, so `CALLS_PER_CLUSTER` must stay well below that.
 */
export class NomadClient implements NomadApi {
  readonly name: string;
  readonly region: string | undefined;
  readonly #http: ClusterHttp;
  readonly #headers: Record<string, string>;

  constructor(http: ClusterHttp, { name, region, token, headers = {} }: NomadConnection) {
    this.name = name;
    this.region = region;
    this.#http = http;
    this.#headers = {
      "user-agent": "fleetsync",
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
      "content-type": "application/json",
      ...(token && { "x-nomad-token": token }),
    };
  }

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

  async find<Body>(call: NomadCall): Promise<Body | undefined> {
    try {
      return (await this.call<Body | null>(call)) ?? undefined;
    } catch (error) {
      if (isNomadReply(error, 404)) return undefined;
      throw error;
    }
  }

  async list<Item>(call: NomadCall): Promise<Item[]> {
    const items = (await this.call<Item[] | null>(call)) ?? [];
    if (!Array.isArray(items)) throw notNomad(this.name);
    return items;
  }

  job(namespace: string, id: string): JobClient {
    return new JobClient(this, namespace, id);
  }

  variables(namespace: string): Variables {
    return new Variables(this, namespace);
  }

  async requireNamespace(namespace: string): Promise<void> {
    const what = `read the namespace '${namespace}'`;
    try {
      if (await this.find({ what, path: nomadPath`/v1/namespace/${namespace}` })) return;
    } catch (error) {
      // A token with rights on Variables alone may not read namespaces, yet may write the Variable.
      if (isNomadReply(error, 403)) return;
      throw error;
    }
    const problem = `The cluster '${this.name}' has no namespace '${namespace}'.`;
    throw new FleetsyncError("NamespaceNotFound", { problem, remedy: "Create it." });
  }
}
