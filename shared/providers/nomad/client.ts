import { FleetsyncError } from "../../common/errors.ts";
import { tryJson } from "../../common/json.ts";
import type { ClusterHttp } from "../net/cluster-http.ts";
import { asWrongAddress, ForeignReply } from "../net/foreign-reply.ts";
import { readPages } from "../net/pages.ts";
import type { HttpReply } from "../net/transport.ts";
import type { NomadApi, NomadConnection } from "./api.ts";
import { nomadPath, type NomadCall } from "./calls.ts";
import { isNomadReply, refusal } from "./errors.ts";
import { JobClient } from "./jobs.ts";
import { answersCall, hasIndex, isOwnRefusal } from "./replies.ts";
import { Variables } from "./variables.ts";

/** Nomad pages only when asked to, which it is once a whole list has proved too large for one reply. */
const PAGE_SIZES = [undefined, 1000, 100] as const;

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
    return (await this.callWithIndex<Body>(call)).body;
  }

  async callWithIndex<Body>(call: NomadCall): Promise<{ body: Body; index: number | undefined }> {
    const { body, reply } = await this.#exchange(call);
    // An empty list is no answer to a question about one object.
    if (Array.isArray(body) && body.length === 0 && !hasIndex(reply)) throw this.#foreign(reply);
    return { body: body as Body, index: Number(reply.headers["x-nomad-index"]) || undefined };
  }

  async find<Body>(call: NomadCall): Promise<Body | undefined> {
    try {
      return (await this.call<Body | null>(call)) ?? undefined;
    } catch (error) {
      if (isNomadReply(error, 404)) return undefined;
      throw error;
    }
  }

  list<Item>(call: NomadCall): Promise<Item[]> {
    return readPages(this.#http, PAGE_SIZES, async (size, token) => {
      const query = { ...call.query, per_page: size, next_token: token };
      const { body, reply } = await this.#exchange({ ...call, query });
      const items = body ?? [];
      if (!Array.isArray(items)) throw this.#foreign(reply);
      if (items.length === 0 && !hasIndex(reply)) await this.#askForLeader();
      return { items: items as Item[], next: reply.headers["x-nomad-nexttoken"]?.toString(), text: reply.text };
    });
  }

  async checkAddress(): Promise<void> {
    await this.#askForLeader().catch(asWrongAddress);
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

  async #exchange(call: NomadCall): Promise<{ body: unknown; reply: HttpReply }> {
    const { method = "GET", what, quote = false } = call;
    const reply = await this.#send(call);
    if (reply.status >= 300) {
      // A proxy that checks the credential in Nomad's place means the same by a 401.
      if (reply.status !== 401 && !isOwnRefusal(call, reply)) throw this.#foreign(reply);
      throw refusal(reply, { cluster: this.name, what, quote });
    }
    const body = tryJson(reply.text || "null");
    if (!answersCall(call, reply, body)) throw this.#foreign(reply);
    if (body === null && method !== "GET" && !hasIndex(reply)) await this.#confirmWrite(call, reply);
    return { body, reply };
  }

  #send({ method = "GET", path, query: given, body }: NomadCall): Promise<HttpReply> {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries({ ...given, region: this.region })) {
      if (value !== undefined) query.set(name, String(value));
    }
    return this.#http.send({
      method,
      path: query.size > 0 ? `${path}?${query.toString()}` : path,
      body: JSON.stringify(body),
      headers: this.#headers,
    });
  }

  /** Anything can answer with nothing, so a write that Nomad did not sign with its index is followed by a read. */
  async #confirmWrite({ method, what, path, query }: NomadCall, reply: HttpReply): Promise<void> {
    if (method !== "DELETE") return this.#askForLeader();
    // A CSI volume is deleted below its own path.
    const objectPath = path.replace(/^(\/v1\/volume\/csi\/[^/]+)\/delete$/, "$1");
    if (await this.find({ what, path: objectPath, query: { namespace: query?.namespace } })) throw this.#foreign(reply);
  }

  /** Needs no token, and shows that it is Nomad which answers. */
  async #askForLeader(): Promise<void> {
    await this.call({ what: "name its leader", path: "/v1/status/leader", quote: true });
  }

  #foreign({ status }: HttpReply): ForeignReply {
    return new ForeignReply(this.name, "Nomad", status);
  }
}
