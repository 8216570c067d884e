import type { History, Request } from "./history.ts";
import { deletesAfter, effectiveRequests, holdingsOf } from "./holdings.ts";
import { mayBeReleased } from "./membership.ts";
import type { Violation } from "./violation.ts";

/** How long after a change its watch may report it. */
const WATCH_LAG_MS = 3000;

/**
 * What was there when a delete was sent is gone when the delete has succeeded. A create that arrives later is gone
 * after the next sweep that no fault disturbs.
 */
export function* checkDeletes(history: History): Generator<Violation> {
  for (const target of history.targets) {
    const listed = history.listings.filter(({ site }) => site === target.site).map(({ atMs }) => atMs);
    let createdMs = 0;
    for (const { atMs, untilMs = Infinity, write, created } of holdingsOf(history, target)) {
      if (created) createdMs = atMs;
      const deletes = deletesAfter(history, target.resource, write);
      const succeededMs = endOf(history, deletes, "Success");
      // One that timed out, or whose reply was lost, is still the sweep's to finish.
      const doneMs =
        succeededMs ??
        endOf(history, deletes, "Failure") ??
        deletes.find(({ outcome }) => outcome === "accepted")?.sentMs;
      if (doneMs === undefined) continue;
      // A PUT may take back a delete that has not succeeded.
      const undoneMs = (succeededMs === undefined && putAfter(history, deletes.at(-1)!)?.sentMs) || Infinity;
      const later = listed.filter((ms) => ms > Math.max(atMs, doneMs) && ms < Math.min(untilMs, undoneMs));
      const about = { rule: "stayed", target: target.name, resource: target.resource, atMs: doneMs } as const;
      // A create of a target that the placement had let go of earlier is left to that target's tombstone.
      const mayBeLate = mayBeReleased(history, target, createdMs);
      if (succeededMs !== undefined && createdMs < deletes[0].sentMs && !mayBeLate && untilMs > doneMs + WATCH_LAG_MS) {
        yield { ...about, message: `It still held write ${write} when its delete had succeeded.` };
      } else if (hasWholeSweep(history, later)) {
        yield { ...about, message: `After its delete, write ${write} outlasted a sweep.` };
      }
    }
  }
}

const putAfter = (history: History, { resource, sentMs }: Request) =>
  effectiveRequests(history, resource).find((each) => each.verb === "put" && each.sentMs >= sentMs);

function endOf({ events }: History, deletes: Request[], ending: "Success" | "Failure") {
  const end = events.find(
    ({ type, data }) =>
      type.endsWith(`ResourceDelete${ending}`) &&
      deletes.some(({ operationId, requestId }) =>
        requestId ? requestId === data.correlationId : operationId === data.operationId,
      ),
  );
  return end && Date.parse(end.time);
}

/** Nothing outside shows a sweep's end. It counts as over once the sweep after the next has listed the namespace. */
export function hasWholeSweep({ faults, sweepMs }: History, listedMs: number[]) {
  const after = (ms = Infinity) => listedMs.find((each) => each > ms + 0.75 * sweepMs);
  return listedMs.some((firstMs) => {
    const thirdMs = after(after(firstMs));
    return thirdMs !== undefined && !faults.some(({ startMs, endMs = 0 }) => startMs < thirdMs && endMs > firstMs);
  });
}
