// No contract checks this model, since AKS cannot run on loopback. It shares its rules with the sandbox's stand-in.
import { AksCluster, OLD_IMAGE, type ClusterOptions, type Operation } from "../../../sandbox/stand-ins/aks-cluster.ts";
import { AksRoutes } from "../../../sandbox/stand-ins/aks-routes.ts";
import { jsonReply, NotModelled, parseTarget, type ModelWorld, type WireReply, type WireRequest } from "./wire.ts";

export const ARM_ORIGIN = "https://arm.sim";

const MINUTE_MS = 60_000;

export interface UpgradeEvent {
  clusterId: string;
  kind: "began" | "succeeded" | "failed";
  /** The control plane's. As in AKS, it is the target from the moment that an upgrade begins, even if that fails. */
  version: string;
  /** Set when only this pool's node image is upgraded. */
  pool?: string;
}

export interface AksClusterOptions extends Pick<ClusterOptions, "version" | "offers" | "stopped"> {
  /** Names, or node images by name. */
  pools?: readonly string[] | Record<string, string>;
}

export interface AksRequest {
  cluster: AksCluster;
  method: string;
  /** What follows the cluster's id, or `operation` for a poll. */
  route: string;
}

/** ARM's routes for upgrades. It accepts any token. */
export class AksModel {
  onUpgrade: ((event: UpgradeEvent) => void) | undefined;
  /** Sees each request first. A reply that it gives is sent instead, and the request has no effect. */
  intercept?: (request: AksRequest) => WireReply | undefined;
  readonly #routes = new AksRoutes();
  readonly #nextFailures = new Map<AksCluster, string>();

  constructor(
    private readonly world: ModelWorld,
    options: { onUpgrade?(event: UpgradeEvent): void } = {},
  ) {
    this.onUpgrade = options.onUpgrade;
  }

  addCluster(id: string, { pools, ...options }: AksClusterOptions = {}): AksCluster {
    const images = Array.isArray(pools) ? Object.fromEntries(pools.map((name) => [name, OLD_IMAGE])) : pools;
    return this.#routes.add(new AksCluster(id, { ...options, pools: images, entra: false }, this.world));
  }

  cluster(id: string): AksCluster | undefined {
    return this.#routes.locate(id)?.cluster;
  }

  /** The next upgrade that the cluster accepts takes its time and then fails. */
  failNextUpgrade(id: string, message = "A node could not be drained."): void {
    const cluster = this.cluster(id);
    if (!cluster) throw new Error(`There is no AKS cluster '${id}'.`);
    this.#nextFailures.set(cluster, message);
  }

  handle(request: WireRequest): WireReply {
    const { pathname } = parseTarget(request, ["api-version"]);
    const target = this.#routes.locate(decodeURIComponent(pathname));
    if (!target) return jsonReply(404, { error: { code: "ResourceNotFound", message: "The resource was not found." } });
    const { cluster, route } = target;
    const intercepted = this.intercept?.({ cluster, route, method: request.method });
    if (intercepted) return intercepted;
    const known = cluster.upgrades.length;
    const { method, body = "", headers } = request;
    const reply = this.#routes.answer(target, { origin: ARM_ORIGIN, method, body, ifMatch: headers["if-match"] });
    if (!reply) throw new NotModelled(request);
    const text = JSON.stringify(reply.body) ?? "";
    const begun = cluster.upgrades[known];
    if (begun) this.#run(cluster, begun);
    return { status: reply.status, headers: { "content-type": "application/json", ...reply.headers }, text };
  }

  #run(cluster: AksCluster, operation: Operation): void {
    const failWith = this.#nextFailures.get(cluster);
    this.#nextFailures.delete(cluster);
    const upgrade = {
      clusterId: cluster.id,
      version: cluster.body.properties.currentKubernetesVersion,
      pool: operation.pool,
    };
    this.world.after(this.world.between(2 * MINUTE_MS, 8 * MINUTE_MS), () => {
      cluster.end(operation, failWith);
      this.onUpgrade?.({ ...upgrade, kind: failWith === undefined ? "succeeded" : "failed" });
    });
    this.onUpgrade?.({ ...upgrade, kind: "began" });
  }
}
