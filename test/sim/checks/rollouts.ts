// Whether rollouts judged their members rightly. The soak has no workloads and one clock, so these are not shared.
import { lastCalmBefore, type History } from "../../promises/history.ts";
import { effectiveRequests, holdingsOf } from "../../promises/holdings.ts";
import { wasAlwaysCanary } from "../../promises/membership.ts";
import type { Violation } from "../../promises/violation.ts";
import type { Simulation } from "../world/simulation.ts";
import { BAD } from "../world/sites.ts";

const PASSING_FAULTS = /^(Cluster|Vault)(Throttled|Unreachable|Unavailable)$|^(Store|Queue)Unavailable$/;

/** By how much a duration that one instance began and another ended may have been misjudged at that time. */
export function clockErrorMs({ history, clockSpreadMs }: Simulation, atMs: number): number {
  const sinceMs = lastCalmBefore(history, atMs);
  const wasStepped = history.faults.some(
    ({ kind, startMs }) => kind.startsWith("clock") && startMs >= sinceMs && startMs <= atMs,
  );
  return wasStepped ? Infinity : clockSpreadMs;
}

const rolloutEvents = ({ events }: History, name: string) =>
  events
    .filter(({ type }) => type === `FleetSync.Rollout.${name}`)
    .map(({ subject, time, data }) => ({ resource: subject.split("/").at(-1)!, atMs: Date.parse(time), data }));

/** A fault that may pass fails a revision only after it has been retried for the operation timeout. */
export function* checkPatience(sim: Simulation): Generator<Violation> {
  const { history } = sim;
  for (const { resource, atMs, data } of rolloutEvents(history, "Failed")) {
    const recorded = history.revisions.findLast(
      (each) => each.resource === resource && each.revision === data.revision && each.atMs <= atMs + 1,
    );
    const tookMs = atMs - recorded!.atMs;
    if (
      PASSING_FAULTS.test(data.error.code) &&
      tookMs + clockErrorMs(sim, atMs) < sim.installation.settings.operationTimeoutMs
    ) {
      const message = `Revision ${data.revision} failed after ${Math.round(tookMs / 1000)} s: ${data.error.message}`;
      yield { rule: "hasty", resource, atMs, message };
    }
  }
}

/** The first stage does not pass with something that crashes, unless an operator skipped or nothing was restarted. */
export function* checkCanaryHealth({ history }: Simulation): Generator<Violation> {
  for (const { resource, atMs, data } of rolloutEvents(history, "StageCompleted")) {
    const revision = history.revisions.findLast(
      (each) => each.resource === resource && each.revision === data.revision && each.atMs <= atMs + 1,
    )!;
    const wasSkipped = effectiveRequests(history, resource).some(
      ({ verb, sentMs }) => verb === "skip" && sentMs <= atMs + 1 && sentMs >= lastCalmBefore(history, revision.atMs),
    );
    if (data.stage !== "canary" || wasSkipped) continue;
    for (const target of history.targets.filter(
      (each) => each.resource === resource && wasAlwaysCanary(history, each, atMs),
    )) {
      const held = holdingsOf(history, target).findLast((each) => each.atMs <= atMs);
      const seen = history.sightings.findLast((each) => each.target === target.name && each.atMs <= atMs);
      const isBad = Object.values(seen?.data ?? {}).some((value) => value.includes(BAD));
      const isThisRevision = held?.write === revision.write && held.serials.password === revision.serial;
      // A first delivery of a secret restarts nothing, and a deferred member is not waited for.
      const isUnjudged =
        (held?.created && target.sources.password) || wasDisturbed(history, target.site, revision.atMs, atMs);
      if (isBad && isThisRevision && !isUnjudged) {
        const message = `The canary stage passed with revision ${revision.revision}, which crashes.`;
        yield { rule: "unhealthy", resource, target: target.name, atMs, message };
      }
    }
  }
}

function wasDisturbed(history: History, site: string, fromMs: number, toMs: number): boolean {
  const sinceMs = lastCalmBefore(history, fromMs);
  return history.faults.some(({ on, startMs }) => on === site && startMs >= sinceMs && startMs <= toMs);
}
