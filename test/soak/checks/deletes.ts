import type { History, Request } from "../history.ts";
import { deletesAfter, holdingsOf } from "./holdings.ts";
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
      const doneMs = successOf(history, deletes);
      if (doneMs === undefined) continue;
      const later = listed.filter((ms) => ms > Math.max(atMs, doneMs) && ms < untilMs);
      const about = { rule: "stayed", target: target.name, resource: target.resource, atMs: doneMs } as const;
      if (createdMs < deletes[0].sentMs && untilMs > doneMs + WATCH_LAG_MS) {
        yield { ...about, message: `It still held write ${write} when its delete had succeeded.` };
      } else if (hasWholeSweep(history, later)) {
        yield { ...about, message: `A late create of write ${write} outlasted a sweep.` };
      }
    }
  }
}

function successOf({ events }: History, deletes: Request[]) {
  const success = events.find(
    ({ type, data }) =>
      type.endsWith("ResourceDeleteSuccess") &&
      deletes.some(({ operationId, requestId }) =>
        requestId ? requestId === data.correlationId : operationId === data.operationId,
      ),
  );
  return success && Date.parse(success.time);
}

/** Nothing outside shows a sweep's end. It counts as over once the sweep after the next has listed the namespace. */
export function hasWholeSweep({ faults, sweepMs }: History, listedMs: number[]) {
  const after = (ms = Infinity) => listedMs.find((each) => each > ms + 0.75 * sweepMs);
  return listedMs.some((firstMs) => {
    const thirdMs = after(after(firstMs));
    return thirdMs !== undefined && !faults.some(({ startMs, endMs = 0 }) => startMs < thirdMs && endMs > firstMs);
  });
}
