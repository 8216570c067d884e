import { checkDeletes } from "./deletes.ts";
import type { History } from "./history.ts";
import { checkLeaks } from "./leaks.ts";
import { checkCrashes } from "./operations.ts";
import { checkGates, checkNeverEmptied, checkNeverOlder } from "./values.ts";

/** The promises that hold at every moment, whatever faults were at work. */
export const checkSafety = (history: History) =>
  [checkNeverOlder, checkNeverEmptied, checkDeletes, checkGates, checkLeaks, checkCrashes].flatMap((check) => [
    ...check(history),
  ]);
