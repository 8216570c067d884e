import { Agent, createServer, request } from "node:https";
import type { Cluster } from "../../sandbox/kubernetes.ts";
import type { Entra } from "../../sandbox/stand-ins/entra.ts";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";
import type { LoopbackTls } from "../../sandbox/system/tls.ts";

const AKS_SERVER_APPLICATION = "6dae42f8-4368-4678-94ff-3960e28e3630";

/** Stands in for AKS's Entra sign-in before a real API server: a token for AKS acts as `actsAs`, and others pass. */
export async function startAksFront(cluster: Cluster, options: { tls: LoopbackTls; entra: Entra; actsAs: string }) {
  const { tls, entra, actsAs } = options;
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });
  const server = createServer({ cert: tls.cert, key: tls.key }, async (incoming, response) => {
    const token = incoming.headers.authorization?.replace(/^Bearer /, "") ?? "";
    const bearer = (await entra.verifyToken(token, AKS_SERVER_APPLICATION)) ? actsAs : token;
    const headers = { ...incoming.headers, host: new URL(cluster.url).host, authorization: `Bearer ${bearer}` };
    const outgoing = request(cluster.url, { method: incoming.method, path: incoming.url, headers, agent }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  const { url, stop } = await listenOnLoopback(server, "https");
  return { url, ca: tls.ca, stop: () => stop().then(() => agent.destroy()) };
}
