// "Safe to revoke" is never said too early, and is said in the end.
import { isDeepStrictEqual } from "node:util";
import type { Event, History, Target, Version } from "../../promises/history.ts";
import type { Violation } from "../../promises/violation.ts";
import { MINUTE } from "../kernel/scheduler.ts";
import type { Simulation } from "../world/simulation.ts";

const RETIRED = "FleetSync.Secret.VersionRetired";
/** How long a paused instance, or a late commit, can keep a review's result from being stored. */
const LATEST_REVIEW_MS = 10 * MINUTE;

const versionOf = ({ versions }: History, { data }: Event) => versions.find(({ version }) => version === data.version)!;
const has = (data: Record<string, string> | undefined, { value }: Version) => Object.values(data ?? {}).includes(value);

/** A rollback may bring any version back, and a write or a retry the vault's newest. */
function wasAskedFor(history: History, { resource }: Target, version: Version, retiredAtMs: number, byMs: number) {
  const successor = history.versions.find(({ secret, serial }) => secret === version.secret && serial > version.serial);
  const wasNewest = !successor || successor.atMs > retiredAtMs - LATEST_REVIEW_MS;
  return history.requests.some(
    (request) =>
      request.resource === resource &&
      request.outcome !== "refused" &&
      request.sentMs <= byMs &&
      request.sentMs > retiredAtMs - LATEST_REVIEW_MS &&
      (request.verb === "rollback" || (wasNewest && ["put", "retry", "pushNow"].includes(request.verb))),
  );
}

/** From when a version was declared retired, no cluster held it unless somebody asked for that. */
export function* checkRetirements(history: History): Generator<Violation> {
  for (const event of history.events.filter(({ type }) => type === RETIRED)) {
    const [version, retiredAtMs] = [versionOf(history, event), Date.parse(event.time)];
    for (const target of history.targets.filter(({ sources }) => Object.values(sources).includes(version.secret))) {
      const sightings = history.sightings.filter((each) => each.target === target.name);
      const held = sightings.find(
        ({ data, atMs }, index) =>
          has(data, version) &&
          (sightings[index + 1]?.atMs ?? Infinity) > retiredAtMs + 1 &&
          // Absence cannot be fenced, so a create may land late. The next sweep removes it.
          !(!sightings[index - 1]?.data && isRemovedNext(sightings, index)) &&
          !wasAskedFor(history, target, version, retiredAtMs, Math.max(atMs, retiredAtMs)),
      );
      if (!held) continue;
      const message = `It held v${version.serial} of ${version.secret} after that was declared safe to revoke.`;
      yield {
        rule: "revoked",
        resource: target.resource,
        target: target.name,
        atMs: Math.max(held.atMs, retiredAtMs),
        message,
      };
    }
  }
}

function isRemovedNext(sightings: History["sightings"], index: number) {
  const next = sightings.slice(index + 1).find(({ byAnotherTool, data }) => !byAnotherTool || !data);
  return !!next && !next.data;
}

/** The history has no pods, so they are looked at as each event is stored. Gives the list, which grows. */
export function watchWorkloadsAtRetirement(sim: Simulation): Violation[] {
  const { history } = sim;
  const violations: Violation[] = [];
  sim.eventObservers.push((event) => {
    if (event.type !== RETIRED) return;
    const version = versionOf(history, event);
    for (const target of history.targets.filter(({ sources }) => Object.values(sources).includes(version.secret))) {
      const [, namespace, name] = target.name.split("/");
      const running = sim.sites.get(target.site)!.startedWith(namespace, `${name}-app`);
      if (!has(running, version) || wasAskedFor(history, target, version, sim.nowMs, sim.nowMs)) continue;
      // `restart` covers a workload only while its Secret is delivered, and a first delivery restarts nothing.
      const sightings = history.sightings.filter((each) => each.target === target.name);
      const since = sightings.slice(sightings.findIndex(({ data }) => isDeepStrictEqual(data, running)));
      if (since.some(({ data, byAnotherTool }) => !data || byAnotherTool)) continue;
      const message = `Its workload ran with v${version.serial} of ${version.secret} when that was declared safe to revoke.`;
      violations.push({ rule: "revoked", resource: target.resource, target: target.name, atMs: sim.nowMs, message });
    }
  });
  return violations;
}

/** Once all is mended and every rollout has completed, only the newest version of each secret is in use, but for leftovers. */
export async function versionsStillInUse(sim: Simulation): Promise<Violation[]> {
  const violations: Violation[] = [];
  for (const [secret, newest] of new Map(sim.history.versions.map((each) => [each.secret, each.version]))) {
    for (const { version, uses } of await sim.client.versions(secret)) {
      const use = version !== newest && uses.find(({ code }: any) => code !== "LeftBehind");
      const resource = use && use.resourceId.split("/").at(-1);
      const message = `An old version of ${secret} is never retired: ${JSON.stringify(use)}`;
      if (use) violations.push({ rule: "converged", resource, message });
    }
  }
  return violations;
}
