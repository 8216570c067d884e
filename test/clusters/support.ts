import { createServer, type RequestListener } from "node:http";
import { onTestFinished } from "vitest";
import { listenOnLoopback } from "../../sandbox/stand-ins/server.ts";
import { KubernetesClient } from "../../shared/providers/kubernetes/client.ts";
import { ClusterHttp } from "../../shared/providers/net/cluster-http.ts";
import { ReplyBudget } from "../../shared/providers/net/reply-budget.ts";
import { socketTransport } from "../../shared/providers/net/socket-transport.ts";
import type { ClusterEndpoint } from "../../shared/providers/net/transport.ts";
import { NomadClient } from "../../shared/providers/nomad/client.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";

/** Both real clients, on real sockets. */
export function clientsAt(endpoint: ClusterEndpoint, { runtime = systemRuntime(), budget = new ReplyBudget() } = {}) {
  const http = () => new ClusterHttp(runtime, endpoint.name, socketTransport(runtime, endpoint), budget);
  return {
    kubernetes: new KubernetesClient(http(), { ...endpoint, token: () => undefined }),
    nomad: new NomadClient(http(), endpoint),
  };
}

/** The clients of a cluster at whose address `answer` answers. */
export async function clientsOf(answer: RequestListener, options?: Parameters<typeof clientsAt>[1]) {
  const { url, stop } = await listenOnLoopback(createServer(answer), "http");
  onTestFinished(stop);
  return clientsAt({ name: "edge", url, tls: {} }, options);
}

export const SECRETS = "/api/v1/namespaces/shop/secrets";

export const secretNamed = (name: string, metadata: object = {}) => ({
  kind: "Secret",
  metadata: { name, namespace: "shop", uid: "u", resourceVersion: "1", ...metadata },
});

export const secretList = (items: object[], next?: string) =>
  JSON.stringify({ kind: "SecretList", metadata: { continue: next }, items });
