import type { History } from "../history.ts";
import { checkConvergence } from "./convergence.ts";
import { checkCoverage, checkEvidence } from "./coverage.ts";
import { checkDeletes } from "./deletes.ts";
import { checkLeaks } from "./leaks.ts";
import { checkMemory } from "./memory.ts";
import { checkCrashes, checkOperations } from "./operations.ts";
import { checkGates, checkNeverEmptied, checkNeverOlder } from "./values.ts";

/** What time can still mend. */
export const checkSettled = (history: History) => [...checkOperations(history), ...checkConvergence(history)];

export const checkPromises = (history: History) => [
  ...checkSettled(history),
  ...[checkNeverOlder, checkNeverEmptied, checkDeletes, checkGates, checkLeaks, checkMemory, checkCrashes].flatMap(
    (check) => [...check(history)],
  ),
];

export const checkRun = (history: History, faultKinds: readonly string[]) => [
  ...checkPromises(history),
  ...checkCoverage(history, faultKinds),
  ...checkEvidence(history),
];
