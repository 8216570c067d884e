// Times as a person types and reads them: in this machine's zone, unless they have an offset.
import { Temporal } from "temporal-polyfill";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { excerpt } from "../../shared/common/text.ts";
import { spanMs } from "./spans.ts";
import { duration } from "./text.ts";

const TIME_OF_DAY = /^\d\d:\d\d$/;
const DATE_AND_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?$/i;
/** The service takes only years of four digits, and is sent the time in UTC. */
const YEAR_10000_MS = Date.UTC(10_000, 0);

interface Clock {
  nowMs: number;
  timeZone: string;
}

function machineClock(): Clock {
  // A TZ that names no zone leaves the platform without one, and it then keeps UTC.
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions() as { timeZone?: string };
  return { nowMs: Date.now(), timeZone: timeZone && timeZone !== "Etc/Unknown" ? timeZone : "UTC" };
}

/** The end that `--until` names. A date alone is refused, since nobody could tell whether it includes that day. */
export function readEnd(text: string, clock = machineClock()): number {
  const endMs = momentMs(text.trim(), clock);
  if (endMs !== undefined && endMs >= YEAR_10000_MS) {
    throw new FleetsyncError("InvalidInput", {
      problem: "--until is after the year 9999.",
      remedy: "For a pause with no end, leave it out.",
    });
  }
  if (endMs !== undefined && endMs > clock.nowMs) return endMs;
  throw new FleetsyncError("InvalidInput", {
    problem:
      endMs === undefined
        ? `--until is '${excerpt(text, 60)}', and must be a span such as 2h, or a time such as 18:00, 2027-01-04T08:00 or 2027-01-04T07:00Z.`
        : `--until is ${inFull(endMs, clock)}, which is not in the future.`,
  });
}

function momentMs(text: string, { nowMs, timeZone }: Clock): number | undefined {
  const aheadMs = spanMs(text);
  if (aheadMs !== undefined) return nowMs + aheadMs;
  // Where daylight saving has a time twice, the later is taken, as the service does for a freeze's end.
  const inZone = (time: Temporal.PlainDateTime): number =>
    time.toZonedDateTime(timeZone, { disambiguation: "later" }).epochMilliseconds;
  try {
    if (TIME_OF_DAY.test(text)) {
      const date = Temporal.Instant.fromEpochMilliseconds(nowMs).toZonedDateTimeISO(timeZone).toPlainDate();
      const today = date.toPlainDateTime(text);
      return inZone(today) > nowMs ? inZone(today) : inZone(today.add({ days: 1 }));
    }
    const [whole, offset] = DATE_AND_TIME.exec(text) ?? [];
    if (!whole) return undefined;
    return offset ? Temporal.Instant.from(text).epochMilliseconds : inZone(Temporal.PlainDateTime.from(text));
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** Such as `2027-01-04T08:00:00+01:00 (in 3d)`. */
export function inFull(time: string | number, { nowMs, timeZone } = machineClock()): string {
  const ms = new Date(time).getTime();
  const local = Temporal.Instant.fromEpochMilliseconds(ms).toString({ timeZone, smallestUnit: "second" });
  return ms > nowMs ? `${local} (in ${duration(ms - nowMs)})` : local;
}
