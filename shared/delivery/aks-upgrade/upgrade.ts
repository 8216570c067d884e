// Upgrades one AKS cluster, a step at a time. Every write is stored before it is sent, so that after a crash or a lost
// reply the next pass can tell from the cluster whether it took effect.

import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import type { AksApi } from "../../providers/aks/api.ts";
import { AksRefusal, quote } from "../../providers/aks/errors.ts";
import { hasFailed, isBusy, type AgentPool, type AzureError, type ManagedCluster } from "../../providers/aks/wire.ts";
import { CALL_TIMEOUT_MS } from "../../providers/net/transport.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { controlPlaneVersion, planUpgrade, poolsOf, type UpgradeTarget, type UpgradeWork } from "./upgrade-plan.ts";
import { compareToTarget } from "./versions.ts";

/** A write with no recorded answer may still reach AKS for this long, so it is not sent again before then. */
const IN_FLIGHT_MS = CALL_TIMEOUT_MS + 2000;

/** One write to AKS. It is stored before it is sent, because AKS has no idempotency key. */
export interface UpgradeWrite {
  /** None for the PUT of the cluster. */
  pool?: string;
  /** The ETag and the pool's image before the write, which tell afterwards whether it took effect. */
  eTag?: string;
  image?: string;
  atMs: number;
  /** `unclear` is a 5xx. There is none while no reply has been seen. */
  answer?: "accepted" | "unclear";
  operationUrl?: string;
  /** Its operation needs no more polling. */
  ended?: boolean;
}

export type UpgradeStep =
  | { kind: "reached"; message: string }
  /** AKS reports work under way, which may go on for any length of time. */
  | { kind: "busy"; writes: UpgradeWrite[]; message: string }
  /** An earlier write may yet arrive. */
  | { kind: "unsure" }
  /** Store `writes`, and only then call `send`. */
  | { kind: "send"; writes: UpgradeWrite[]; send(): Promise<Sent> };

export interface Sent {
  writes: UpgradeWrite[];
  error?: FleetsyncError;
  retryAfterMs?: number;
}

/** Looks at the cluster and says what comes next. It writes nothing itself, so it is safe to repeat. */
export async function nextUpgradeStep(
  aks: AksApi,
  target: UpgradeTarget,
  earlier: readonly UpgradeWrite[],
  runtime: Runtime,
): Promise<UpgradeStep> {
  const writes = await Promise.all(earlier.map((write) => pollOperation(aks, write)));
  if (writes.some(({ operationUrl, ended }) => operationUrl && !ended)) {
    return { kind: "busy", writes, message: "AKS is upgrading the cluster." };
  }
  const cluster = await aks.read();
  if ([cluster.properties, ...poolsOf(cluster)].some((part) => isBusy(part.provisioningState))) {
    const message = writes.length > 0 ? "AKS is upgrading the cluster." : "Waiting for another operation to end.";
    return { kind: "busy", writes, message };
  }
  const applied = writes.filter((write) => tookEffect(write, cluster));
  for (const write of applied) checkResult(aks, write, cluster, target);

  const version = controlPlaneVersion(cluster);
  if (target.kubernetesVersion && compareToTarget(version, target.kubernetesVersion) > 0) {
    return { kind: "reached", message: `The cluster runs ${version}, which is newer than the target.` };
  }
  const work = planUpgrade(cluster, target, await offeredImages(aks, cluster, target, applied));
  if (!work.body && work.pools.length === 0) {
    return { kind: "reached", message: `The cluster is at the target, and runs ${version}.` };
  }
  const unconfirmed = writes.filter((write) => !applied.includes(write));
  if (unconfirmed.some(({ answer, atMs }) => !answer && runtime.nowMs() < atMs + IN_FLIGHT_MS))
    return { kind: "unsure" };
  return prepareWrites(aks, cluster, work, applied, runtime.nowMs());
}

async function pollOperation(aks: AksApi, write: UpgradeWrite): Promise<UpgradeWrite> {
  if (!write.operationUrl || write.ended) return write;
  const operation = await aks.operation(write.operationUrl);
  if (hasFailed(operation?.status)) throw upgradeFailed(aks, write, operation?.error);
  return { ...write, ended: !isBusy(operation?.status) };
}

function poolOf(cluster: ManagedCluster, write: UpgradeWrite): AgentPool | undefined {
  return poolsOf(cluster).find(({ name }) => name === write.pool);
}

/** Whether AKS is known to have accepted the write, so that the cluster's present state is its result. */
function tookEffect(write: UpgradeWrite, cluster: ManagedCluster): boolean {
  if (write.answer === "accepted") return true;
  const pool = poolOf(cluster, write);
  const changed = ((write.pool ? pool : cluster)?.eTag ?? undefined) !== write.eTag;
  const failed = hasFailed((write.pool ? pool : cluster.properties)?.provisioningState);
  // A new ETag may come from someone else's write. So an unanswered write counts only if the cluster or pool has also
  // failed. If it succeeded, the planner finds nothing left to do anyway.
  return failed && (changed || write.eTag === undefined);
}

/**
 * Throws if an accepted write failed or did not reach the target. Otherwise each pass would send it again, for ever.
 */
function checkResult(aks: AksApi, write: UpgradeWrite, cluster: ManagedCluster, target: UpgradeTarget): void {
  const pool = poolOf(cluster, write);
  if (hasFailed((write.pool ? pool : cluster.properties)?.provisioningState)) {
    throw upgradeFailed(aks, write, cluster.properties.status?.provisioningError);
  }
  if (!write.pool && planUpgrade(cluster, target, new Map()).body) {
    throw upgradeFailed(aks, write, { message: "The operation ended, but the cluster is not at the target." });
  }
}

async function offeredImages(
  aks: AksApi,
  cluster: ManagedCluster,
  target: UpgradeTarget,
  applied: readonly UpgradeWrite[],
): Promise<Map<string, string>> {
  if (target.type === "ControlPlaneOnly") return new Map();
  const offers = poolsOf(cluster).map(async ({ name, nodeImageVersion }): Promise<[string, string]> => {
    const write = applied.find(({ pool }) => pool === name);
    // A pool is upgraded once. An image that appears meanwhile is for the next run.
    if (write && nodeImageVersion && nodeImageVersion !== write.image) return [name, nodeImageVersion];
    const offered = await aks.offeredImage(name);
    if (!write || offered === nodeImageVersion) return [name, offered];
    throw upgradeFailed(aks, write, { message: "The operation ended, but the pool has its old image." });
  });
  return new Map(await Promise.all(offers));
}

function prepareWrites(
  aks: AksApi,
  cluster: ManagedCluster,
  { body, pools }: UpgradeWork,
  applied: UpgradeWrite[],
  atMs: number,
): UpgradeStep {
  if (cluster.properties.powerState?.code === "Stopped") {
    const problem = `The AKS cluster '${aks.name}' is stopped, and fleetsync never starts a cluster.`;
    throw new FleetsyncError("ClusterStopped", { problem, remedy: "Start it, or skip the member." });
  }

  const planned: UpgradeWrite[] = body
    ? [{ atMs, eTag: cluster.eTag ?? undefined }]
    : pools.map(({ name, eTag, nodeImageVersion }) => ({
        atMs,
        pool: name,
        eTag: eTag ?? undefined,
        image: nodeImageVersion ?? undefined,
      }));
  async function send(): Promise<Sent> {
    const results = await Promise.all(planned.map((write) => sendOne(aks, write, body)));
    const errors = results.flatMap(({ error }) => error ?? []);
    return {
      writes: [...applied, ...results.flatMap(({ writes }) => writes)],
      error: errors.find((error) => !error.transient) ?? errors[0],
      retryAfterMs: Math.max(...results.map(({ retryAfterMs = 0 }) => retryAfterMs)),
    };
  }
  return { kind: "send", writes: [...applied, ...planned], send };
}

async function sendOne(aks: AksApi, write: UpgradeWrite, body: ManagedCluster | undefined): Promise<Sent> {
  try {
    const { operationUrl, retryAfterMs } = await (body ? aks.write(body) : aks.upgradeImage(write.pool ?? ""));
    return { writes: [{ ...write, answer: "accepted", operationUrl }], retryAfterMs };
  } catch (error) {
    if (!(error instanceof AksRefusal)) return { writes: [write], error: asFleetsyncError(error) };
    return { writes: error.replyStatus >= 500 ? [{ ...write, answer: "unclear" }] : [], error };
  }
}

function upgradeFailed(aks: AksApi, { pool }: UpgradeWrite, azureError: AzureError | null | undefined): FleetsyncError {
  return new FleetsyncError("UpgradeFailed", {
    problem: `AKS failed to upgrade ${pool ? `the pool '${pool}' of ` : ""}'${aks.name}'.${quote(azureError)}`,
    remedy: "Mend the cause and start the run again, or skip the member.",
  });
}
