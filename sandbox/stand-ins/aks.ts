import { stringify } from "yaml";
import type { KeyPair } from "../system/tls.ts";
import { AksCluster, aksError, type ClusterOptions } from "./aks-cluster.ts";
import { AksRoutes, type AksTarget } from "./aks-routes.ts";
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

function matches(match: Match, request: AksRequest): boolean {
  return (["method", "route", "cluster"] as const).every((key) => (match[key] ?? request[key]) === request[key]);
}

function armError(status: number, code: string, headers?: Record<string, string>): WireReply {
  return { status, headers, body: { error: { code, message: `The stand-in answered ${status}.` } } };
}

/** A stand-in for the part of the AKS API that upgrades use. It runs no cluster. */
export class Aks {
  readonly requests: AksRequest[] = [];
  private readonly routes = new AksRoutes();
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
    return this.routes.add(new AksCluster(id, options));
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
    const target = this.routes.locate(decodeURIComponent(wire.url.pathname));
    if (!target) return armError(404, "ResourceNotFound");

    const { cluster, route } = target;
    const request = { method: wire.method, route, cluster, atMs: Date.now() };
    this.requests.push(request);
    const hold = takeFirst(this.holds, ({ match }) => matches(match, request));
    if (!hold?.after) await hold?.wait();
    if (!cluster.options.slow) cluster.finish();
    const reply = this.fault(request) ?? this.answer(target, wire);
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

  private answer(target: AksTarget, { method, body, headers }: WireRequest): WireReply {
    if (method === "POST" && target.route === "/listClusterUserCredential") {
      return { status: 200, body: { kubeconfigs: [{ name: "clusterUser", value: userKubeconfig(target.cluster) }] } };
    }
    const reply = this.routes.answer(target, { origin: this.url, method, body, ifMatch: headers["if-match"] });
    return reply ?? aksError(404, "NotFound", "The stand-in has no such route.");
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
