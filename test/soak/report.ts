import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { History } from "../promises/history.ts";
import { holdingsOf, isLateCreate } from "../promises/holdings.ts";
import { describeViolations } from "../promises/timeline.ts";
import { countActions, countFaults } from "./checks/coverage.ts";
import { memoryTrends } from "./checks/memory.ts";
import type { Verdict } from "./run.ts";

export const listCounts = (counts: Record<string, number>) =>
  Object.entries(counts)
    .map(([name, count]) => `${name} ${count}`)
    .join(", ");

export function countOperations({ operations }: History) {
  const counts: Record<string, number> = {};
  for (const status of Object.values(operations)) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

/** What a run did, and each violation. The first of each rule comes with its timeline. */
export function describeVerdict({ history, faultKinds, violations, settleMs }: Verdict) {
  const memory = memoryTrends(history).map(
    ({ lifeMs, middleMb, lastMb, peakRssMb }) =>
      `  memory: ${middleMb.toFixed(1)} then ${lastMb.toFixed(1)} MB live over ${Math.round(lifeMs / 1000)} s; ` +
      `at most ${Math.round(peakRssMb)} MB resident`,
  );
  const lateCreates = history.targets.flatMap((target) =>
    holdingsOf(history, target).filter((held) => isLateCreate(history, target, held)),
  );
  return [
    `  actions: ${listCounts(countActions(history))}`,
    `  faults: ${listCounts(countFaults(history, faultKinds))}`,
    `  operations: ${listCounts(countOperations(history))}; ${history.events.length} events`,
    `  ${lateCreates.length} creates arrived after their delete was sent; waited ${Math.round(settleMs / 1000)} s after the last fault`,
    ...(memory.length > 0 ? memory : ["  memory: not judged, since no process lived long enough"]),
    ...describeViolations(history, violations),
  ].join("\n");
}

/** Writes the history and every text that was searched to a new folder, and gives its path. */
export function keepRun(name: string, { history: { texts, ...history }, violations }: Verdict) {
  const folder = mkdtempSync(join(tmpdir(), `fleetsync-soak-${name}-`));
  writeFileSync(join(folder, "history.json"), JSON.stringify({ violations, ...history }, undefined, 1));
  for (const [where, found] of Object.entries(texts)) {
    writeFileSync(join(folder, `${where.replace(/^the /, "").replaceAll(" ", "-")}.txt`), [...found].join("\n"));
  }
  return folder;
}
