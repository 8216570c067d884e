import type { History } from "../../promises/history.ts";
import { checkSafety } from "../../promises/index.ts";
import { checkOperations } from "../../promises/operations.ts";
import { checkConvergence } from "./convergence.ts";
import { checkCoverage, checkEvidence } from "./coverage.ts";
import { checkMemory } from "./memory.ts";

/** What time can still mend. */
export const checkSettled = (history: History) => [...checkOperations(history), ...checkConvergence(history)];

export const checkPromises = (history: History) => [
  ...checkSettled(history),
  ...checkSafety(history),
  ...checkMemory(history),
];

export const checkRun = (history: History, faultKinds: readonly string[]) => [
  ...checkPromises(history),
  ...checkCoverage(history, faultKinds),
  ...checkEvidence(history),
];
