import type { ErrorBody, FleetsyncError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { sameText } from "../../engine/resource-id.ts";
import type { DomainEvent, Report } from "../../engine/resource-type.ts";
import type { Delivered, Delivery } from "./delivery.ts";
import { validityFault, type Origin } from "./desired.ts";

export interface Condition {
  type: "Create" | "Update" | "Ready" | "Warning";
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

export interface SyncState {
  delivered?: Delivered;
  conditions: Condition[];
  lastSuccessfulSyncTime?: string;
  /** The failure for which an event has been published, so that each is published once. */
  announced?: ErrorBody;
}

/** The sync as it was when the pass began. */
interface Subject {
  generation: number;
  state?: SyncState;
}

/** Azure's reason for each of fleetsync's codes. Its message has the particulars. */
const AZURE_REASONS: [RegExp, string][] = [
  [/^(Vault|SignIn|ServiceAccount)/, "ProviderError"],
  [/^(ProviderClassNotFound|SourcePathNotFound)$/, "ControllerSpcError"],
  [/^TargetNotOwned$/, "InvalidClusterSecretLabelError"],
  [/^TargetOwnedByAnother$/, "InvalidClusterSecretAnnotationError"],
  [/^ClusterPolicyDenied$/, "ValidatingAdmissionPolicyCheckFailed"],
  [/^(Cluster|Namespace|TargetChanged)/, "ControllerSyncFailed"],
  [/^(Internal|Store|SealingKey)/, "ControllerInternalError"],
];

export function reportDelivery(
  subject: Subject,
  { delivered, repaired }: Delivery,
  now: string,
): Report<SyncState> & { state: SyncState } {
  const last = subject.state?.delivered;
  const changed = repaired || delivered.digest !== last?.digest || delivered.specRevision !== last.specRevision;
  const azure = !last
    ? { type: "Create" as const, reason: "CreateSucceeded", message: "The Secret was delivered." }
    : changed
      ? {
          type: "Update" as const,
          reason: "UpdateValueChangeOrForceUpdateSucceeded",
          message: "The Secret was updated.",
        }
      : { type: "Update" as const, reason: "UpdateNoValueChangeSucceeded", message: "No value had changed." };
  const ready = {
    type: "Ready",
    status: "True",
    reason: "Synced",
    message: "The Secret is in step with the vault.",
  } as const;
  const conditions = withConditions(subject, [{ ...azure, status: "True" }, ready], now);

  const data = { objects: objectsOf(delivered.origins) };
  const events: DomainEvent[] = [];
  if (last && hasRotated(last.origins, delivered.origins)) events.push({ type: "FleetSync.Secret.Rotated", data });
  if (repaired) events.push({ type: "FleetSync.Secret.DriftRepaired", data });
  return { state: { delivered, conditions, lastSuccessfulSyncTime: now }, events };
}

/** `final` says that retrying has ended, which is when the failure is published. */
export function reportFailure(
  subject: Subject,
  { error, final, partial }: { error: FleetsyncError; final: boolean; partial?: boolean },
  now: string,
): Report<SyncState> & { state: SyncState } {
  const { state } = subject;
  const { code, message } = error;
  const reason = partial
    ? "PartialSync"
    : (AZURE_REASONS.find(([codes]) => codes.test(code))?.[1] ?? "UserInputValidationFailed");
  const status = reason === "ControllerInternalError" ? "Unknown" : "False";
  const updates: Condition[] = [
    { type: state?.delivered ? "Update" : "Create", status, reason, message },
    { type: "Ready", status: "False", reason: partial ? reason : code, message },
  ];
  const isNews = final && state?.announced?.message !== message;
  return {
    state: {
      ...state,
      conditions: withConditions(subject, updates, now),
      announced: isNews ? { code, message } : state?.announced,
    },
    events: isNews ? [{ type: "FleetSync.Secret.Failed", data: { error: error.toBody() } }] : [],
  };
}

export function isReady(state: SyncState | undefined): boolean {
  return state?.conditions.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

/** `sweptAt` is when a sweep last found the sync's namespace in order. */
export function presentStatus(state: SyncState | undefined, sweptAt: string | undefined, nowMs: number): JsonObject {
  const pending: Condition = {
    type: "Ready",
    status: "Unknown",
    reason: "Pending",
    message: "Nothing has been synced yet.",
  };
  const origins = state?.delivered?.origins ?? [];
  const verifications = [state?.lastSuccessfulSyncTime, isReady(state) ? sweptAt : undefined];
  return {
    conditions: [...(state?.conditions ?? [pending]), ...validityWarning(origins, nowMs)],
    objects: objectsOf(origins),
    lastSuccessfulSyncTime: state?.lastSuccessfulSyncTime,
    lastVerifiedAt: verifications.filter(Boolean).sort().at(-1),
  };
}

function withConditions({ state, generation }: Subject, updates: readonly Condition[], now: string): Condition[] {
  const byType = new Map(state?.conditions.map((condition) => [condition.type, condition]));
  for (const update of updates) {
    const before = byType.get(update.type);
    const lastTransitionTime = before?.status === update.status ? before.lastTransitionTime : now;
    byType.set(update.type, { ...update, lastTransitionTime, observedGeneration: generation });
  }
  return [...byType.values()];
}

/** Worked out at each read, since a delivered version expires with no pass to notice it. */
function validityWarning(origins: readonly Origin[], nowMs: number): Condition[] {
  const faults = origins.flatMap((origin) => {
    const fault = validityFault(origin, nowMs);
    return fault
      ? [{ reason: fault.code, message: `Version ${origin.version} of '${origin.name}' ${fault.text}.` }]
      : [];
  });
  const message = [...new Set(faults.map((fault) => fault.message))].slice(0, 5).join(" ");
  return faults[0] ? [{ type: "Warning", status: "True", reason: faults[0].reason, message }] : [];
}

function objectsOf(origins: readonly Origin[]): JsonObject[] {
  const distinct = new Map(
    origins.map(({ name, version, expiresOn }) => [`${name}/${version}`, { name, version, expiresOn }]),
  );
  return [...distinct.values()];
}

function hasRotated(before: readonly Origin[], after: readonly Origin[]): boolean {
  return after.some((now) =>
    before.some((was) => was.key === now.key && sameText(was.name, now.name) && was.version !== now.version),
  );
}
