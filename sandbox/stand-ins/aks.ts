import { stringify } from "yaml";
import type { KeyPair } from "../system/tls.ts";
import { AksCluster, aksError, type ClusterBody, type ClusterOptions, type Operation } from "./aks-cluster.ts";
import type { Entra } from "./entra.ts";
import { createHold, serveJson, takeFirst } from "./server.ts";
import type { Hold, Listening, WireReply, WireRequest } from "./server.ts";

export interface AksRequest {
  method: string;
  /** What follows the cluster's id, or `operation` for a poll. */
  route: string;
  cluster: AksCluster;
  atMs: number;
}

type Match = Partial<Omit<AksRequest, "atMs">>;

export interface AksFault extends Match {
  status: number;
  retryAfterSeconds?: number;
  /** Default: every request, until the fault is removed. */
  times?: number;
}

const CLUSTER_PATH = /^(.*\/providers\/Microsoft\.ContainerService\/managedClusters\/[^/]+)(.*)$/i;

function matches(match: Match, request: AksRequest): boolean {
  return (["method", "route", "cluster"] as const).every((key) => (match[key] ?? request[key]) === request[key]);
}

function armError(status: number, code: string, headers?: Record<string, string>): WireReply {
  return { status, headers, body: { error: { code, message: `The stand-in answered ${status}.` } } };
}

/** A stand-in for the part of the AKS API that upgrades use. It runs no cluster. */
export class Aks {
  readonly requests: AksRequest[] = [];
  private readonly clusters = new Map<string, AksCluster>();
  private readonly operations = new Map<string, { operation: Operation; cluster: AksCluster }>();
  private readonly faults = new Set<AksFault>();
  private readonly holds: { match: Match; after: boolean; wait(): Promise<void> }[] = [];
  private server!: Listening;

  private constructor(private readonly entra: Entra) {}

  /** It takes tokens of `entra` whose audience is its own URL. */
  static async start({ tls, entra, port }: { tls: KeyPair; entra: Entra; port?: number }): Promise<Aks> {
    const aks = new Aks(entra);
    aks.server = await serveJson(tls, (request) => aks.handle(request), port);
    return aks;
  }

  get url(): string {
    return this.server.url;
  }

  readonly stop = (): Promise<void> => this.server.stop();

  addCluster(id: string, options: ClusterOptions = {}): AksCluster {
    const cluster = new AksCluster(id, options);
    this.clusters.set(id.toLowerCase(), cluster);
    return cluster;
  }

  /** Answers matching requests with an error. Gives the function that removes the fault. */
  inject(fault: AksFault): () => void {
    this.faults.add(fault);
    return () => void this.faults.delete(fault);
  }

  /** Holds the next matching request before it takes effect or, with `after`, holds only its answer. */
  holdNext(match: Match, { after = false }: { after?: boolean } = {}): Hold {
    const hold = createHold();
    this.holds.push({ match, after, wait: () => hold.wait() });
    return hold;
  }

  private async handle(wire: WireRequest): Promise<WireReply> {
    const token = wire.headers.authorization?.replace(/^Bearer /, "") ?? "";
    if (!(await this.entra.verifyToken(token, this.url))) return armError(401, "InvalidAuthenticationToken");
    if (!wire.url.searchParams.has("api-version")) return armError(400, "MissingApiVersionParameter");
    const path = decodeURIComponent(wire.url.pathname);
    const polled = this.operations.get(path);
    const [, id = "", route = "operation"] = CLUSTER_PATH.exec(path) ?? [];
    const cluster = polled?.cluster ?? this.clusters.get(id.toLowerCase());
    if (!cluster) return armError(404, "ResourceNotFound");

    const request = { method: wire.method, route, cluster, atMs: Date.now() };
    this.requests.push(request);
    const hold = takeFirst(this.holds, ({ match }) => matches(match, request));
    if (!hold?.after) await hold?.wait();
    if (!cluster.options.slow) cluster.finish();
    const reply = this.fault(request) ?? (polled ? { status: 200, body: polled.operation } : this.route(request, wire));
    if (hold?.after) await hold.wait();
    return reply;
  }

  private fault(request: AksRequest): WireReply | undefined {
    const fault = [...this.faults].find((each) => each.times !== 0 && matches(each, request));
    if (!fault) return undefined;
    if (fault.times) fault.times--;
    const headers = fault.retryAfterSeconds ? { "retry-after": String(fault.retryAfterSeconds) } : undefined;
    return armError(fault.status, "InjectedFault", headers);
  }

  private route({ method, route, cluster }: AksRequest, { body, headers }: WireRequest): WireReply {
    const [, name, below = route] = /^\/agentPools\/([^/]+)(.*)$/.exec(route) ?? [];
    const pool = cluster.pools.find((each) => each.name === name);
    switch (`${method} ${pool ? "pool" : "cluster"}${name && !pool ? route : below}`) {
      case "GET cluster":
        return { status: 200, body: cluster.body };
      case "PUT cluster":
        return this.begun(cluster, cluster.put(JSON.parse(body) as ClusterBody, headers["if-match"]));
      case "POST cluster/listClusterUserCredential":
        return { status: 200, body: { kubeconfigs: [{ name: "clusterUser", value: userKubeconfig(cluster) }] } };
      case "GET pool":
        return { status: 200, body: { name, properties: pool } };
      case "GET pool/upgradeProfiles/default":
        return { status: 200, body: { properties: { latestNodeImageVersion: pool && cluster.offeredTo(pool) } } };
      case "POST pool/upgradeNodeImageVersion":
        if (pool) return this.begun(cluster, cluster.upgradeImage(pool));
    }
    return aksError(404, "NotFound", "The stand-in has no such route.");
  }

  private begun(cluster: AksCluster, operation: Operation | WireReply): WireReply {
    if (!("name" in operation)) return operation;
    const region = `${cluster.id.split("/", 3).join("/")}/providers/Microsoft.ContainerService/locations`;
    const path = `${region}/${String(cluster.body.location)}/operations/${operation.name}`;
    this.operations.set(path, { operation, cluster });
    const headers = { "azure-asyncoperation": `${this.url}${path}?api-version=2016-03-30` };
    return operation.pool ? { status: 202, headers } : { status: 200, headers, body: structuredClone(cluster.body) };
  }
}

/** Without Entra integration, AKS hands out an administrator's credential. */
function userKubeconfig({ options: { apiServer, entra } }: AksCluster): string {
  const base64 = (text: string): string => Buffer.from(text).toString("base64");
  const exec = { apiVersion: "client.authentication.k8s.io/v1beta1", command: "kubelogin", args: ["get-token"] };
  const cluster = { server: apiServer?.url, "certificate-authority-data": apiServer && base64(apiServer.ca) };
  return base64(
    stringify({
      clusters: [{ name: "aks", cluster }],
      users: [{ name: "user", user: entra === false ? { token: "administrator" } : { exec } }],
      contexts: [{ name: "aks", context: { cluster: "aks", user: "user" } }],
    }),
  );
}
