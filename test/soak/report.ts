import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { countActions, countFaults } from "./checks/coverage.ts";
import { describeHolding, holdingsOf, isLateCreate } from "./checks/holdings.ts";
import { memoryTrends } from "./checks/memory.ts";
import type { Violation } from "./checks/violation.ts";
import { clock, type History } from "./history.ts";
import type { Verdict } from "./run.ts";

const TIMELINE_LINES = 40;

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
    ...violations.flatMap((violation) => {
      const { rule, target, resource, atMs, message } = violation;
      const where = [target ?? resource, atMs && `at ${clock(history, atMs)}`].filter(Boolean).join(" ");
      const isFirst = violations.find((each) => each.rule === rule) === violation;
      return [`  VIOLATION ${rule} ${where}: ${message}`, ...(isFirst ? timeline(history, violation) : [])];
    }),
  ].join("\n");
}

/** What led up to a violation: its resource's requests, its target's changes, rotations and faults. */
export function timeline(history: History, { resource, target: name, atMs = Infinity }: Violation) {
  const targets = history.targets.filter((each) => (name ? each.name === name : each.resource === resource));
  const secrets = targets.flatMap(({ sources }) => Object.values(sources));
  const otherSites = history.targets
    .map(({ site }) => site)
    .filter((site) => !targets.some((each) => each.site === site));
  const entries: [atMs: number, text: string][] = [];
  for (const request of history.requests.filter((each) => each.resource === resource)) {
    const { verb, write, revision, outcome, status = "", requestId, sentMs } = request;
    entries.push([
      sentMs,
      `${verb} ${JSON.stringify(write ?? revision) ?? ""} ${outcome} ${requestId ? "by queue" : status}`,
    ]);
  }
  for (const { secret, serial, atMs } of history.versions) {
    if (secrets.includes(secret)) entries.push([atMs, `vault: ${secret} v${serial}`]);
  }
  for (const target of targets) {
    for (const held of holdingsOf(history, target)) {
      entries.push([held.atMs, `=> ${target.name} holds ${describeHolding(held)}`]);
      if (held.removed) entries.push([held.untilMs!, `=> ${target.name} is gone`]);
    }
  }
  for (const { subject, time, type, data } of history.events) {
    if (subject.endsWith(`/${resource}`))
      entries.push([Date.parse(time), `event: ${type} ${data.revision ?? data.error?.code ?? ""}`]);
  }
  for (const { kind, on = "", startMs, endMs, hits } of history.faults) {
    if (!endMs || !hits || otherSites.some((site) => on.startsWith(site))) continue;
    entries.push([startMs, `fault: ${kind} on ${on}, until ${clock(history, endMs)}`]);
  }
  return (targets.length > 0 ? entries : [])
    .filter(([ms]) => ms <= atMs + 3000)
    .sort(([a], [b]) => a - b)
    .slice(-TIMELINE_LINES)
    .map(([ms, text]) => `    ${clock(history, ms).padStart(9)}  ${text}`);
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
