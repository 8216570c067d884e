import { lastCalmBefore } from "../../promises/history.ts";
import { effectiveRequests } from "../../promises/holdings.ts";
import type { Violation } from "../../promises/violation.ts";
import { SECOND } from "../kernel/scheduler.ts";
import { AKS_GROUPS, runOfVersion, STAGE_WAIT_SECONDS } from "../operators/update-runs.ts";
import type { Simulation } from "../world/simulation.ts";
import { clockErrorMs } from "./rollouts.ts";

/** An upgrade begins once, only in a run that is under way, after the stage before it, and alone in its group. */
export function* checkUpgrades(sim: Simulation): Generator<Violation> {
  const { history } = sim;
  const upgrades = sim.upgrades.map((each) => ({ ...each, cluster: each.clusterId.split("/").at(-1)! }));
  for (const [index, { kind, cluster, version, pool, atMs }] of upgrades.entries()) {
    if (kind !== "began" || pool) continue;
    const resource = runOfVersion(version);
    const requests = effectiveRequests(history, resource).filter(({ sentMs }) => sentMs <= atMs);
    const earlier = upgrades.slice(0, index).filter((each) => each.version === version && !each.pool);
    const lastOf = (name: string) => earlier.findLast((each) => each.cluster === name);
    const group = AKS_GROUPS[cluster];
    const first = lastOf("aks-1");
    const waitedMs = first?.kind === "succeeded" ? atMs - first.atMs + clockErrorMs(sim, atMs) : -1;
    const isBusy = (name: string) => name !== cluster && AKS_GROUPS[name] === group && lastOf(name)?.kind === "began";
    const lastWord = requests.findLast(({ verb }) => verb === "start" || verb === "stop");
    const wasSkipped = requests.some(({ verb }) => verb === "skip");

    const problems = [
      lastOf(cluster) && lastOf(cluster)?.kind !== "failed" && "a second time",
      lastWord?.verb === "stop" &&
        lastWord.outcome === "accepted" &&
        lastWord.sentMs < lastCalmBefore(history, atMs) &&
        "in a run that was stopped",
      !wasSkipped && group !== "first" && waitedMs < STAGE_WAIT_SECONDS * SECOND && "before the first stage had passed",
      !wasSkipped && Object.keys(AKS_GROUPS).some(isBusy) && "beside another member of its group",
    ];
    for (const problem of problems.filter(Boolean)) {
      yield { rule: "upgrade", resource, atMs, message: `The upgrade of '${cluster}' to ${version} began ${problem}.` };
    }
  }
}
