import type { History, Revision, Target } from "../history.ts";
import {
  describeHolding,
  effectiveRequests,
  holdingsOf,
  isLateCreate,
  wasDeletedBy,
  type Holding,
} from "./holdings.ts";
import type { Violation } from "./violation.ts";

/** How far one cluster's watch may be behind another's. */
const WATCH_SKEW_MS = 1000;

const isRevision = ({ write, serials }: Holding, revision: Revision) =>
  write === revision.write && serials.password === revision.serial;

const isWhole = ({ write, serials }: Holding) => write > 0 && Object.values(serials).every((serial) => serial > 0);

const about = ({ name, resource }: Target, atMs: number | undefined) => ({ target: name, resource, atMs });

/** A target always has a value of the right vault secret under each key, and goes only when its resource is deleted. */
export function* checkNeverEmptied(history: History): Generator<Violation> {
  for (const target of history.targets) {
    for (const held of holdingsOf(history, target)) {
      if (!isWhole(held)) {
        const message = `It lacked a key or a true value: ${describeHolding(held)}.`;
        yield { rule: "emptied", ...about(target, held.atMs), message };
      } else if (!held.ofOneWrite) {
        const message = `It mixed two writes, or two values of one secret: ${describeHolding(held)}.`;
        yield { rule: "emptied", ...about(target, held.atMs), message };
      } else if (held.removed && !wasDeletedBy(history, target.resource, held.write, held.untilMs!)) {
        yield { rule: "emptied", ...about(target, held.untilMs), message: "It was removed, and nobody had asked." };
      }
    }
  }
}

/** Neither a value nor the spec goes back, but once for each rollback, and then what was undone stays undone. */
export function* checkNeverOlder(history: History): Generator<Violation> {
  for (const target of history.targets) {
    const rollbacks = rollbacksOf(history, target.resource);
    const undone: Holding[] = [];
    let before: Holding | undefined;
    for (const held of holdingsOf(history, target).filter(isWhole)) {
      // `checkDeletes` sees that it goes.
      if (isLateCreate(history, target, held)) continue;
      const olderValue = Object.entries(held.serials).some(([key, serial]) => serial < (before?.serials[key] ?? 0));
      const isOlder = olderValue || held.write < (before?.write ?? 0);
      const isUndone = undone.some((each) => describeHolding(each) === describeHolding(held));
      if (before && (isOlder || isUndone)) {
        // After a rollback, rotations use the restored spec, and a slow member may get one of those first.
        const index = rollbacks.findIndex(
          ({ atMs, to }) =>
            atMs <= held.atMs && (olderValue || isUndone ? isRevision(held, to) : held.write === to.write),
        );
        if (index < 0) {
          const message = `It went from ${describeHolding(before)} back to ${describeHolding(held)}.`;
          yield { rule: "older", ...about(target, held.atMs), message };
        } else {
          rollbacks.splice(0, index + 1);
          undone.splice(0, Infinity, before);
        }
      }
      before = held;
    }
  }
}

/** Those that were asked for, and those that a failed member caused, which go to a revision that was once approved. */
function rollbacksOf(history: History, resource: string) {
  const requests = effectiveRequests(history, resource);
  const asked = requests.filter(({ verb }) => verb === "rollback");
  const automatic = history.events
    .filter(({ type, subject }) => type === "FleetSync.Rollout.Failed" && subject.endsWith(`/${resource}`))
    .flatMap(({ time, data }) => {
      const atMs = Date.parse(time);
      const named = requests.findLast((each) => each.sentMs <= atMs && each.revision?.revision === data.rollingBackTo);
      return named?.revision ? { atMs, to: named.revision } : [];
    });
  return [...asked.map(({ sentMs, revision }) => ({ atMs: sentMs, to: revision! })), ...automatic].sort(
    (a, b) => a.atMs - b.atMs,
  );
}

/** Behind the gate there is only what was approved before, and what the first stage has held. */
export function* checkGates(history: History): Generator<Violation> {
  for (const target of history.targets.filter(({ stage }) => stage === "prod")) {
    const approvals = effectiveRequests(history, target.resource).filter(({ verb }) => verb === "approve");
    const tried = history.targets
      .filter(({ resource, stage }) => resource === target.resource && stage === "canary")
      .flatMap((canary) => holdingsOf(history, canary));
    for (const held of holdingsOf(history, target).filter(isWhole)) {
      const what = describeHolding(held);
      if (!approvals.some(({ sentMs, revision }) => sentMs <= held.atMs && isRevision(held, revision!))) {
        yield { rule: "gate", ...about(target, held.atMs), message: `It held ${what}, which was not approved.` };
      } else if (!tried.some((each) => describeHolding(each) === what && each.atMs <= held.atMs + WATCH_SKEW_MS)) {
        yield { rule: "gate", ...about(target, held.atMs), message: `It held ${what}, which the canary had not had.` };
      }
    }
  }
}
