import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage, Server as HttpServer } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { KeyPair } from "../system/tls.ts";

export interface WireRequest {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface WireReply {
  status: number;
  headers?: Record<string, string>;
  /** Sent as JSON. */
  body?: unknown;
}

export interface Listening {
  url: string;
  /** Also cuts open connections. */
  stop: () => Promise<void>;
}

/** A request that is kept waiting. */
export interface Hold {
  /** Resolves when the request has arrived. */
  reached: Promise<void>;
  release: () => void;
}

/** The server calls `wait` at the point where the request is to be held. */
export function createHold(): Hold & { wait(): Promise<void> } {
  let arrive = (): void => undefined;
  let release = (): void => undefined;
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  const released = new Promise<void>((resolve) => (release = resolve));
  function wait(): Promise<void> {
    arrive();
    return released;
  }
  return { reached, release, wait };
}

/** Removes and returns the first item that matches. */
export function takeFirst<Item>(items: Item[], matches: (item: Item) => boolean): Item | undefined {
  const index = items.findIndex(matches);
  return index < 0 ? undefined : items.splice(index, 1)[0];
}

export async function listenOnLoopback(server: HttpServer, scheme: "http" | "https", port = 0): Promise<Listening> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  // Clients close idle connections first, so none of theirs is cut just as they reuse it.
  server.keepAliveTimeout = 120_000;
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `${scheme}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}

export async function serveJson(
  { cert, key }: KeyPair,
  handle: (request: WireRequest) => Promise<WireReply>,
  port?: number,
): Promise<Listening> {
  async function answer(request: IncomingMessage): Promise<WireReply> {
    const url = new URL(listening.url + request.url);
    return handle({ method: request.method ?? "GET", url, headers: request.headers, body: await text(request) });
  }
  const server = createServer({ cert, key }, (request, response) => {
    void answer(request)
      .catch((error): WireReply => ({ status: 500, body: { error: { code: "StandInError", message: String(error) } } }))
      .then(({ status, headers, body }) => {
        response.writeHead(status, { "content-type": "application/json; charset=utf-8", ...headers });
        response.end(JSON.stringify(body));
      });
  });
  const listening = await listenOnLoopback(server, "https", port);
  return listening;
}
