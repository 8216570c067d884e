import { aksError, type AksCluster, type ClusterBody, type Operation } from "./aks-cluster.ts";
import type { WireReply } from "./server.ts";

const CLUSTER_PATH = /^(.*\/providers\/Microsoft\.ContainerService\/managedClusters\/[^/]+)(.*)$/i;

export interface AksTarget {
  cluster: AksCluster;
  /** What follows the cluster's id, or `operation` for a poll. */
  route: string;
  polled?: Operation;
}

interface AksCall {
  /** Where the caller is to poll. */
  origin: string;
  method: string;
  body: string;
  ifMatch: string | undefined;
}

/** ARM's routes for upgrades, apart from any server, so that the simulator can serve them too. */
export class AksRoutes {
  private readonly clusters = new Map<string, AksCluster>();
  private readonly operations = new Map<string, AksTarget>();

  add(cluster: AksCluster): AksCluster {
    this.clusters.set(cluster.id.toLowerCase(), cluster);
    return cluster;
  }

  /** `path` is decoded, and has no query. */
  locate(path: string): AksTarget | undefined {
    const [, id = "", route = ""] = CLUSTER_PATH.exec(path) ?? [];
    const cluster = this.clusters.get(id.toLowerCase());
    return cluster ? { cluster, route } : this.operations.get(path);
  }

  /** Gives nothing for a route that it lacks. */
  answer({ cluster, route, polled }: AksTarget, { origin, method, body, ifMatch }: AksCall): WireReply | undefined {
    if (polled) return { status: 200, body: polled };
    const [, name, below] = /^\/agentPools\/([^/]+)(.*)$/.exec(route) ?? [];
    if (name === undefined) {
      if (route === "" && method === "GET") return { status: 200, body: cluster.body };
      if (route !== "" || method !== "PUT") return undefined;
      return this.begun(origin, cluster, cluster.put(JSON.parse(body) as ClusterBody, ifMatch));
    }
    const pool = cluster.pools.find((each) => each.name === name);
    if (!pool) return aksError(404, "NotFound", "The cluster has no such pool.");
    switch (`${method} pool${below}`) {
      case "GET pool":
        return { status: 200, body: { name, properties: pool } };
      case "GET pool/upgradeProfiles/default":
        return { status: 200, body: { properties: { latestNodeImageVersion: cluster.offeredTo(pool) } } };
      case "POST pool/upgradeNodeImageVersion":
        return this.begun(origin, cluster, cluster.upgradeImage(pool));
    }
    return undefined;
  }

  private begun(origin: string, cluster: AksCluster, operation: Operation | WireReply): WireReply {
    if (!("name" in operation)) return operation;
    const region = `${cluster.id.split("/", 3).join("/")}/providers/Microsoft.ContainerService/locations`;
    const path = `${region}/${String(cluster.body.location)}/operations/${operation.name}`;
    this.operations.set(path, { cluster, route: "operation", polled: operation });
    const headers = { "azure-asyncoperation": `${origin}${path}?api-version=2016-03-30` };
    return operation.pool ? { status: 202, headers } : { status: 200, headers, body: structuredClone(cluster.body) };
  }
}
