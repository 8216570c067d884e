import { Pool, ProxyAgent, type Dispatcher } from "undici";
import { FleetsyncError } from "../../common/errors.ts";
import { guardedLookup } from "./address.ts";
import { CALL_TIMEOUT_MS, Gate, retryAfterMs } from "./circuit-breaker.ts";

/** Beyond about this many calls in flight, an API server's latency grows and its throughput does not. */
const CONNECTIONS = 16;
const MAX_REPLY_BYTES = 64 * 1024 * 1024;

export interface ClusterEndpoint {
  /** How messages name the cluster. */
  name: string;
  /** It may have a path prefix. */
  url: string;
  proxyUrl?: string;
  tls: { ca?: string; cert?: string; key?: string; servername?: string };
  connections?: number;
}

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

/** Kept-alive connections to one cluster. It follows no redirect, and never reaches a link-local address. */
export class ClusterHttp {
  readonly name: string;
  readonly #origin: string;
  readonly #prefix: string;
  readonly #dispatcher: Dispatcher;
  readonly #gate: Gate;

  constructor({ name, url, proxyUrl, tls, connections = CONNECTIONS }: ClusterEndpoint) {
    const { origin, pathname } = new URL(url);
    const connect = { lookup: guardedLookup, timeout: CALL_TIMEOUT_MS };
    const options = { connections, keepAliveTimeout: 60_000, maxResponseSize: MAX_REPLY_BYTES };
    this.name = name;
    this.#origin = origin;
    this.#prefix = pathname.replace(/\/$/, "");
    this.#gate = new Gate(connections);
    this.#dispatcher = proxyUrl
      ? new ProxyAgent({ ...options, uri: proxyUrl, requestTls: tls, proxyTls: connect })
      : new Pool(origin, { ...options, connect: { ...connect, ...tls } });
  }

  /** Resolves for any reply but one that says the server is unwell or busy. */
  send(request: HttpRequest): Promise<HttpReply> {
    return this.#gate.run(async () => {
      const reply = await this.#exchange(request);
      if (![429, 502, 503, 504].includes(reply.status)) return reply;
      throw new FleetsyncError(reply.status === 429 ? "ClusterThrottled" : "ClusterUnreachable", {
        problem: `The cluster '${this.name}' answered ${reply.status}.`,
        transient: true,
        retryAfterMs: retryAfterMs(reply.headers["retry-after"]),
      });
    });
  }

  /** By `dispatch`, which spares each of a rotation's many calls the stream and the abort signal of a `request`. */
  #exchange({ method, path, headers, body }: HttpRequest): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head: Omit<HttpReply, "text">;
      let started: Dispatcher.DispatchController | undefined;
      let overdue: Error | undefined;
      const fail = (error: Error): void => {
        clearTimeout(timer);
        reject(this.#connectionError(error));
      };
      const timer = setTimeout(() => {
        overdue = Object.assign(new Error(), { code: `no answer in ${CALL_TIMEOUT_MS / 1000} s` });
        fail(overdue);
        started?.abort(overdue);
      }, CALL_TIMEOUT_MS);
      this.#dispatcher.dispatch(
        { origin: this.#origin, path: this.#prefix + path, method, headers, body },
        {
          // A request can be aborted only once it has a connection, and one that gets it late must not be sent.
          onRequestStart: (controller) => (overdue ? controller.abort(overdue) : void (started = controller)),
          onResponseStart: (_, status, replyHeaders) => void (head = { status, headers: replyHeaders }),
          onResponseData: (_, chunk) => void chunks.push(chunk),
          onResponseEnd() {
            clearTimeout(timer);
            resolve({ ...head, text: Buffer.concat(chunks).toString() });
          },
          onResponseError: (_, error) => fail(error),
        },
      );
    });
  }

  #connectionError(cause: unknown): FleetsyncError {
    if (cause instanceof FleetsyncError) return cause;
    const code = String((cause as NodeJS.ErrnoException).code ?? "connection failed");
    if (/CERT|SELF_SIGNED|UNABLE_TO_|ERR_SSL_|ERR_OSSL_/.test(code)) {
      return new FleetsyncError("ClusterTlsFailed", {
        problem: `TLS with the cluster '${this.name}' failed (${code}).`,
        remedy: "Check its address, its CA and any client certificate.",
        cause,
      });
    }
    return new FleetsyncError("ClusterUnreachable", {
      problem: `The cluster '${this.name}' cannot be reached (${code}).`,
      remedy: "Check that it is running, and the network path to it.",
      transient: true,
      cause,
    });
  }
}
