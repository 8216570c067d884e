// Keeps track of the workloads that still need a restart ("are owed" one) after a Secret's data has changed.

import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import type { DomainEvent } from "../../engine/index.ts";
import type { ResourcePass } from "../../framework/define.ts";
import { restartOnce } from "../workloads/restart.ts";
import { labelOf, missingWorkload, type Workload } from "../workloads/workload.ts";
import type { Condition, Restarts } from "./state.ts";

const NOT_FOUND = "WorkloadNotFound";

export function owesRestarts(state: { restarts?: Restarts } | undefined): boolean {
  return Boolean(state?.restarts?.owed.length);
}

/**
 * The pending restarts after a delivery. If the data changed, each workload that the spec names now needs one. A
 * workload that is added to the spec later does not.
 */
export function restartsAfter(
  before: Restarts | undefined,
  workloads: readonly Workload[],
  changed: boolean,
): Restarts | undefined {
  if (workloads.length === 0) return before && { serial: before.serial, owed: [] };
  const { serial = 0, owed = [], faults = [] } = before ?? {};
  const named = workloads.map(({ ref }) => labelOf(ref));
  return {
    serial: changed ? serial + 1 : serial,
    owed: named.filter((label) => changed || owed.includes(label)),
    faults: faults.filter(({ workload }) => named.includes(workload)),
  };
}

/** Restarts the workloads in `due.owed`, and checks that the others exist. `due` must have been stored. */
export async function restartOwedWorkloads(
  due: Restarts,
  workloads: readonly Workload[],
  ownerUid: string,
  pass: ResourcePass<unknown>,
): Promise<{ restarts: Restarts; events: DomainEvent[]; retry?: FleetsyncError }> {
  if (workloads.length === 0) return { restarts: due, events: [] };
  const restartOrLookUp = async (
    workload: Workload,
  ): Promise<{ label: string; error: FleetsyncError; owed: boolean }[]> => {
    const label = labelOf(workload.ref);
    const owed = due.owed.includes(label);
    try {
      const token = { ownerUid, serial: due.serial };
      if (await (owed ? restartOnce(workload, token, pass) : workload.read())) return [];
      const { problem } = missingWorkload(workload.description);
      const error = new FleetsyncError(NOT_FOUND, { problem, remedy: "Create it, or take it out of restart." });
      return [{ label, error, owed: false }];
    } catch (error) {
      return [{ label, error: asFleetsyncError(error), owed }];
    }
  };
  const failed = (await Promise.all(workloads.map(restartOrLookUp))).flat();
  const stillOwed = failed.filter(({ owed }) => owed);
  const wasAnnounced = (label: string, { code }: FleetsyncError): boolean =>
    due.faults?.some((fault) => fault.announced && fault.workload === label && fault.code === code) ?? false;
  const toAnnounce = stillOwed.filter(({ label, error }) => pass.givesUp(error) && !wasAnnounced(label, error));
  const faults = failed.map((failure) => {
    const { label, error } = failure;
    const announced = toAnnounce.includes(failure) || wasAnnounced(label, error);
    return { workload: label, code: error.code, message: error.message, announced };
  });
  return {
    restarts: { serial: due.serial, owed: stillOwed.map(({ label }) => label), faults },
    events: toAnnounce.map(({ error }) => ({ type: "FleetSync.Secret.Failed", data: { error: error.toBody() } })),
    retry: stillOwed.find(({ error }) => error.transient)?.error,
  };
}

/**
 * For the sweep: whether a workload that the status reports as missing or failing can be read again. The others cost no
 * request.
 */
export async function hasWorkloadReturned(
  restarts: Restarts | undefined,
  workloads: readonly Workload[],
): Promise<boolean> {
  const faulty = workloads.filter(({ ref }) => restarts?.faults?.some(({ workload }) => workload === labelOf(ref)));
  return (await Promise.all(faulty.map((workload) => workload.read().catch(() => undefined)))).some(Boolean);
}

export function restartCondition(restarts: Restarts | undefined): Condition[] {
  if (!restarts?.faults) return [];
  const { owed, faults } = restarts;
  const type = "Restarted";
  const lead = faults.find(({ workload }) => owed.includes(workload)) ?? faults[0];
  if (lead) {
    const message = [...new Set([lead, ...faults].map((fault) => fault.message))].slice(0, 5).join(" ");
    return [{ type, status: "False", reason: lead.code, message }];
  }
  return owed.length > 0
    ? [{ type, status: "False", reason: "RestartPending", message: `Still to be restarted: ${owed.join(", ")}.` }]
    : [{ type, status: "True", reason: "NoRestartOwed", message: "No workload is waiting to be restarted." }];
}
