import { randomUUID } from "node:crypto";
import type { WireReply } from "./server.ts";

export const OLD_IMAGE = "AKSUbuntu-2204gen2containerd-202501.05.0";
export const NEW_IMAGE = "AKSUbuntu-2204gen2containerd-202502.09.0";

interface Pool extends Record<string, unknown> {
  name: string;
  eTag: string;
  provisioningState: string;
  orchestratorVersion?: string;
  currentOrchestratorVersion: string;
  nodeImageVersion: string;
}

interface Properties extends Record<string, unknown> {
  provisioningState: string;
  kubernetesVersion: string;
  currentKubernetesVersion: string;
  agentPoolProfiles: Pool[];
}

export interface ClusterBody extends Record<string, unknown> {
  eTag: string;
  properties: Properties;
}

export interface ClusterOptions {
  version?: string;
  location?: string;
  /** Images by pool name. */
  pools?: Record<string, string>;
  /** What the region offers, one image of each family. */
  offers?: string[];
  stopped?: boolean;
  /** Default: true. */
  entra?: boolean;
  apiServer?: { url: string; ca: string };
  /** Upgrades go on until `finish` is called. Otherwise they end at the next request. */
  slow?: boolean;
  /** Upgrades end in a failure with this message. */
  failWith?: string;
}

export interface Operation {
  name: string;
  status: "InProgress" | "Succeeded" | "Failed";
  /** None for a PUT of the cluster. */
  pool?: string;
  startTime: string;
  endTime?: string;
  error?: { code: string; message: string };
}

/** The source of time and chance, which the simulator replaces. */
interface World {
  nowMs(): number;
  uuid(): string;
}

const REAL_WORLD: World = { nowMs: () => Date.now(), uuid: () => randomUUID() };

/** AKS's own errors are bare. */
export function aksError(status: number, code: string, message: string): WireReply {
  return { status, body: { code, message, subcode: "" } };
}

const minorOf = (version: string): number => Number(version.split(".")[1]);
const familyOf = (image: string): string => image.slice(0, image.lastIndexOf("-"));

/** One cluster of the AKS stand-in. `options` may be changed at any time. */
export class AksCluster {
  /** Every upgrade that was accepted. */
  readonly upgrades: Operation[] = [];
  body: ClusterBody;
  private readonly underWay = new Map<Operation, Pool[]>();

  constructor(
    readonly id: string,
    readonly options: ClusterOptions,
    private readonly world: World = REAL_WORLD,
  ) {
    const { version = "1.32.5", location = "westeurope", pools = { system: OLD_IMAGE }, stopped, entra } = options;
    const agentPoolProfiles = Object.entries(pools).map(([name, nodeImageVersion]): Pool => ({
      ...{ name, nodeImageVersion, count: 3, vmSize: "Standard_D4s_v5", mode: "System", eTag: this.world.uuid() },
      ...{ provisioningState: "Succeeded", orchestratorVersion: version, currentOrchestratorVersion: version },
    }));
    this.body = {
      ...{
        id,
        name: id.split("/").at(-1),
        type: "Microsoft.ContainerService/ManagedClusters",
        eTag: this.world.uuid(),
      },
      ...{ location, tags: { team: "shop" }, sku: { name: "Base", tier: "Standard" } },
      properties: {
        ...{ provisioningState: "Succeeded", kubernetesVersion: version, currentKubernetesVersion: version },
        powerState: { code: stopped ? "Stopped" : "Running" },
        servicePrincipalProfile: { clientId: "msi" },
        networkProfile: { networkPlugin: "azure" },
        aadProfile: entra === false ? undefined : { managed: true, enableAzureRBAC: true },
        agentPoolProfiles,
      },
    };
  }

  get pools(): Pool[] {
    return this.body.properties.agentPoolProfiles;
  }

  offeredTo({ nodeImageVersion }: Pool): string {
    const offers = this.options.offers ?? [NEW_IMAGE];
    return offers.find((image) => familyOf(image) === familyOf(nodeImageVersion)) ?? nodeImageVersion;
  }

  /** A PUT replaces the cluster: whatever it omits is lost, but for what only AKS writes. */
  put(sent: ClusterBody, ifMatch: string | undefined): Operation | WireReply {
    const refusal = this.refuse(this.underWay.size > 0) ?? this.refusePut(sent, ifMatch);
    if (refusal) return refusal;
    const { kubernetesVersion, agentPoolProfiles = this.pools } = sent.properties;
    const changed: Pool[] = [];
    const pools = agentPoolProfiles.map((pool): Pool => {
      const had = this.pools.find(({ name }) => name === pool.name) ?? pool;
      const version = this.resolve(pool.orchestratorVersion, had.currentOrchestratorVersion);
      const { eTag, nodeImageVersion, provisioningState } = had;
      const next = { ...pool, eTag, nodeImageVersion, provisioningState, currentOrchestratorVersion: version };
      if (version !== had.currentOrchestratorVersion || provisioningState === "Failed") changed.push(next);
      return next;
    });
    const { servicePrincipalProfile, currentKubernetesVersion } = this.body.properties;
    const properties = {
      ...sent.properties,
      ...{ servicePrincipalProfile, provisioningState: "Upgrading", status: undefined, agentPoolProfiles: pools },
      currentKubernetesVersion: this.resolve(kubernetesVersion, currentKubernetesVersion),
    };
    this.body = { ...sent, eTag: this.world.uuid(), properties };
    return this.begin(changed, "Upgrading");
  }

  upgradeImage(pool: Pool): Operation | WireReply {
    const busy = [...this.underWay.keys()].some((operation) => (operation.pool ?? pool.name) === pool.name);
    return this.refuse(busy) ?? this.begin([pool], "UpgradingNodeImageVersion", pool.name);
  }

  /** Ends the upgrades under way. */
  finish(): void {
    for (const operation of this.underWay.keys()) this.end(operation, this.options.failWith);
  }

  /** Ends one upgrade, in a failure if there is a message for one. */
  end(operation: Operation, failWith: string | undefined): void {
    const error = failWith === undefined ? undefined : { code: "UpgradeFailed", message: failWith };
    const status = error ? "Failed" : "Succeeded";
    Object.assign(operation, { status, error, endTime: this.now() });
    for (const pool of this.underWay.get(operation) ?? []) {
      pool.provisioningState = status;
      if (!error) pool.nodeImageVersion = this.offeredTo(pool);
    }
    this.underWay.delete(operation);
    if (operation.pool) return;
    Object.assign(this.body.properties, { provisioningState: status, status: error && { provisioningError: error } });
  }

  private now(): string {
    return new Date(this.world.nowMs()).toISOString();
  }

  /** An alias does nothing within its minor, and otherwise picks a patch. */
  private resolve(asked: string | undefined, current: string): string {
    if (asked === undefined || current.startsWith(`${asked}.`)) return current;
    return asked.split(".").length === 2 ? `${asked}.7` : asked;
  }

  private begin(pools: Pool[], provisioningState: string, pool?: string): Operation {
    const operation: Operation = {
      name: this.world.uuid(),
      status: "InProgress",
      pool,
      startTime: this.now(),
    };
    for (const each of pools) Object.assign(each, { provisioningState, eTag: this.world.uuid() });
    this.upgrades.push(operation);
    this.underWay.set(operation, pools);
    return operation;
  }

  private refuse(busy: boolean): WireReply | undefined {
    if (this.options.stopped) return aksError(400, "OperationNotAllowed", "The cluster is stopped.");
    return busy ? aksError(409, "OperationNotAllowed", "Another operation is in progress.") : undefined;
  }

  private refusePut({ properties }: ClusterBody, ifMatch: string | undefined): WireReply | undefined {
    const { kubernetesVersion, agentPoolProfiles = [] } = properties;
    if (ifMatch !== undefined && ifMatch !== this.body.eTag) return aksError(412, "PreconditionFailed", "Stale ETag.");
    const minors = minorOf(kubernetesVersion) - minorOf(this.body.properties.currentKubernetesVersion);
    if (minors < 0 || minors > 1) {
      return aksError(400, "OperationNotAllowed", `Upgrading to ${kubernetesVersion} is not allowed.`);
    }
    const allowed = (pool: Pool): boolean =>
      [kubernetesVersion, this.pools.find(({ name }) => name === pool.name)?.orchestratorVersion].includes(
        pool.orchestratorVersion,
      );
    if (agentPoolProfiles.every(allowed)) return undefined;
    return aksError(400, "NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged", "A pool has another version.");
  }
}
