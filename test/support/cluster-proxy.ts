import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request as httpsRequest } from "node:https";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Cluster } from "../../sandbox/kubernetes.ts";
import { createHold, listenOnLoopback, takeFirst, type Hold } from "../../sandbox/stand-ins/server.ts";
import type { LoopbackTls } from "../../sandbox/system/tls.ts";

export interface ProxiedRequest {
  method: string;
  /** With its query. */
  path: string;
  /** Set once the API server has answered. */
  status?: number;
}

/** A predicate, or a method and/or a path (a part of it, or a pattern). */
export type RequestMatch = ((request: ProxiedRequest) => boolean) | { method?: string; path?: string | RegExp };

export type ClusterProxy = Awaited<ReturnType<typeof startClusterProxy>>;

function matches(match: RequestMatch, request: ProxiedRequest): boolean {
  if (typeof match === "function") return match(request);
  const { method = request.method, path = "" } = match;
  return (
    method === request.method && (typeof path === "string" ? request.path.includes(path) : path.test(request.path))
  );
}

/** Stands in front of a real API server to inject faults. It ends TLS, so tokens pass and client certificates do not. */
export async function startClusterProxy(cluster: Cluster, tls: LoopbackTls) {
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });
  const requests: ProxiedRequest[] = [];
  const holds: { match: RequestMatch; wait(): Promise<void> }[] = [];
  const heldReplies: typeof holds = [];
  const drops: RequestMatch[] = [];
  const hung: ServerResponse[] = [];
  let mode: "forward" | "hang" | "refuse" = "forward";
  let listener: ((request: ProxiedRequest) => void) | undefined;

  function forward({ method, url, headers }: IncomingMessage, body: Buffer): Promise<IncomingMessage> {
    const options = { method, agent, path: url, headers: { ...headers, host: new URL(cluster.url).host } };
    return new Promise((resolve, reject) => httpsRequest(cluster.url, options, resolve).on("error", reject).end(body));
  }

  async function relay(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const request: ProxiedRequest = { method: incoming.method ?? "", path: incoming.url ?? "" };
    requests.push(request);
    if (mode === "refuse") return response.destroy();
    if (mode === "hang") return hung.push(response);
    // Read whole first, so that a held request can be forwarded even after its sender has died.
    const body = await buffer(incoming);
    await takeFirst(holds, ({ match }) => matches(match, request))?.wait();
    const drop = takeFirst(drops, (match) => matches(match, request));
    const reply = await forward(incoming, body);
    request.status = reply.statusCode;
    listener?.(request);
    await takeFirst(heldReplies, ({ match }) => matches(match, request))?.wait();
    if (drop) response.destroy();
    else response.writeHead(reply.statusCode ?? 502, reply.headers);
    return pipeline(reply, response);
  }

  const server = createServer({ cert: tls.cert, key: tls.key }, (incoming, response) => {
    relay(incoming, response).catch(() => response.destroy());
  });
  const { url, stop } = await listenOnLoopback(server, "https");

  return {
    url,
    ca: tls.ca,
    /** The same cluster as reached through the proxy, for `kubeconfigFor`. */
    cluster: { ...cluster, url, ca: tls.ca },
    requests,
    /** Takes requests, and neither forwards nor answers them. */
    hang: () => void (mode = "hang"),
    /** Cuts the connection of every request. */
    refuse: () => void (mode = "refuse"),
    /** Forwards again. Requests that hung are cut off. */
    restore() {
      mode = "forward";
      for (const response of hung.splice(0)) response.destroy();
    },
    /** Holds the next matching request before the API server sees it, and forwards it on release. */
    holdNext(match: RequestMatch): Hold {
      const hold = createHold();
      holds.push({ match, wait: hold.wait });
      return hold;
    },
    /** The next matching request takes effect, and its sender hears so on release. */
    holdNextReply(match: RequestMatch): Hold {
      const hold = createHold();
      heldReplies.push({ match, wait: hold.wait });
      return hold;
    },
    /** The next matching request takes effect, but its sender sees the connection cut. */
    dropNextReply: (match: RequestMatch) => void drops.push(match),
    /** Hears of each request that the API server has answered. */
    onAnswer: (hear: typeof listener) => void (listener = hear),
    stop: () => stop().then(() => agent.destroy()),
  };
}
