// Whether fleetsync left alone what is not its own, and what is newer than a store that was restored.
import type { History } from "../../promises/history.ts";
import { describeHolding, holdingsOf } from "../../promises/holdings.ts";
import type { Violation } from "../../promises/violation.ts";
import type { CallFacts } from "../kernel/link.ts";
import type { Kind } from "../models/kubernetes-kinds.ts";
import type { Simulation } from "../world/simulation.ts";
import type { KubernetesSite, Site } from "../world/sites.ts";

/** Each copy that another tool made of a delivered object is still there. */
export function* checkCopies({ history, sites }: Simulation): Generator<Violation> {
  for (const { kind: fault, on, startMs } of history.faults) {
    if (fault !== "objectCopied" || !on) continue;
    const [site, kind, namespace, name] = on.split("/");
    const copy = (sites.get(site) as KubernetesSite).model.object(kind as Kind, namespace, name);
    if (!copy || copy.metadata.deletionTimestamp)
      yield { rule: "foreign", atMs: startMs, message: `The copy ${on}, which another tool made, was deleted.` };
  }
}

/** From now on, each write that matches is a violation. Gives the list that they go in, and the function that ends it. */
export function forbidWrites(sim: Simulation, sites: Site[], why: string, matches: (call: CallFacts) => boolean) {
  const violations: Violation[] = [];
  const observe = (call: CallFacts) => {
    if (call.isWrite && matches(call))
      violations.push({ rule: "foreign", atMs: sim.nowMs, message: `${call.from.name} sent ${call.what}, ${why}.` });
  };
  for (const { link } of sites) link.observers.add(observe);
  return { violations, end: () => sites.forEach(({ link }) => link.observers.delete(observe)) };
}

/**
 * What a target held when the store was restored is not removed, and gives way to no older value. Only a new revision
 * may bring the restored spec back. An object that was absent has no mark, so nothing is asked of it.
 */
export function* checkRestore(history: History, restoredAtMs: number): Generator<Violation> {
  for (const target of history.targets) {
    const holdings = holdingsOf(history, target);
    const before = holdings.findLast(({ atMs }) => atMs <= restoredAtMs);
    if (!before || (before.untilMs ?? Infinity) <= restoredAtMs) continue;
    const about = { rule: "restored", resource: target.resource, target: target.name } as const;
    if (before.removed) yield { ...about, atMs: before.untilMs, message: "The restored store removed it." };
    for (const held of holdings.filter(({ atMs }) => atMs > restoredAtMs)) {
      const isNewRevision = history.revisions.some(
        ({ resource, write, atMs }) => resource === target.resource && write === held.write && atMs > restoredAtMs,
      );
      const isOlderValue = Object.entries(held.serials).some(([key, serial]) => serial < before.serials[key]);
      if (!isOlderValue && (isNewRevision || (held.write >= before.write && held.ofOneWrite === before.ofOneWrite)))
        continue;
      const message = `After the restore it went from ${describeHolding(before)} back to ${describeHolding(held)}.`;
      yield { ...about, atMs: held.atMs, message };
    }
  }
}
