import type { History } from "../../promises/history.ts";
import type { Violation } from "../../promises/violation.ts";

/** How often each thing that a run must do was done. */
export function countActions({ backend, requests, versions, sightings, targets }: History): Record<string, number> {
  const accepted = requests.filter(({ outcome }) => outcome === "accepted");
  const count = (verb: string) => accepted.filter((each) => each.verb === verb).length;
  const isRecreate = ({ verb, resource }: (typeof accepted)[number], index: number) =>
    verb === "put" && accepted.slice(0, index).findLast((each) => each.resource === resource)?.verb === "delete";
  const seen = (wanted: (target: (typeof targets)[number]) => boolean) =>
    sightings.filter(({ target, data }) => data && wanted(targets.find(({ name }) => name === target)!)).length;
  return {
    writes: count("put"),
    deletes: count("delete"),
    recreates: accepted.filter(isRecreate).length,
    ...(backend === "azure" && { queued: accepted.filter(({ requestId }) => requestId).length }),
    rotations: versions.filter(({ serial }) => serial > 1).length,
    approvals: count("approve"),
    rollbacks: count("rollback"),
    secretsSeen: seen(({ site }) => site !== "nomad"),
    variablesSeen: seen(({ site }) => site === "nomad"),
    seenBehindGate: seen(({ stage }) => stage === "prod"),
  };
}

/** How many requests, messages or processes each kind of fault really met. */
export function countFaults({ faults }: History, kinds: readonly string[]): Record<string, number> {
  const hitsOf = (kind: string) => faults.reduce((sum, fault) => sum + (fault.kind === kind ? fault.hits : 0), 0);
  return Object.fromEntries(kinds.map((kind) => [kind, hitsOf(kind)]));
}

/** A run that left something out proves nothing about it. */
export function* checkCoverage(history: History, faultKinds: readonly string[]): Generator<Violation> {
  for (const [name, count] of Object.entries({ ...countActions(history), ...countFaults(history, faultKinds) })) {
    if (count === 0) yield { rule: "idle", message: `The run had no ${name}.` };
  }
}

/** Nor does a search for leaks that had nothing to search. */
export function* checkEvidence({ backend, texts, listings, memory }: History): Generator<Violation> {
  const places = [
    "rows",
    "replies",
    "the log",
    ...(backend === "azure" ? ["commits", "messages"] : ["the data files"]),
  ];
  for (const where of places) if (!texts[where]?.size) yield { rule: "idle", message: `Nothing was kept of ${where}.` };
  if (memory.length === 0) yield { rule: "idle", message: "No memory was measured." };
  if (listings.length === 0) yield { rule: "idle", message: "No sweep was seen." };
}
