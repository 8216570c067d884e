import { createServer } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { listenOnLoopback, type Listening } from "../../sandbox/stand-ins/server.ts";

export interface ForwardProxy extends Listening {
  /** The `host:port` of each tunnel asked for. */
  targets: string[];
}

/** An HTTP proxy that only tunnels, as one between the service and a private cluster would. */
export async function startForwardProxy(): Promise<ForwardProxy> {
  const targets: string[] = [];
  const server = createServer((_request, response) => response.writeHead(405).end());
  server.on("connect", ({ url = "" }, client, head) => {
    targets.push(url);
    const [, host, port] = /^\[?(.+?)\]?:(\d+)$/.exec(url) ?? [];
    client.on("error", () => client.destroy());
    if (!port) return void client.end("HTTP/1.1 400 Bad Request\r\n\r\n");
    const upstream = connect({ host, port: Number(port) });
    const unreachable = () => client.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    upstream.once("error", unreachable).once("connect", () => {
      upstream.off("error", unreachable).write(head);
      client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
      pipeline(client, upstream, client, () => upstream.destroy());
    });
  });
  return { ...(await listenOnLoopback(server, "http")), targets };
}
