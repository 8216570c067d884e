// What a target says of itself after a pass: from a delivery's error, or from the health of what it has delivered.
import { faultOf } from "../../../clusters/fault.ts";
import type { ErrorBody } from "../../../common/errors.ts";
import type { Warning } from "../../../common/warnings.ts";
import type { Finding, HealthReport, StoredVerdict, Target } from "../payloads/payload.ts";
import { PLAINLY_HEALTHY } from "../progress/evidence.ts";
import type { HealthVerdict } from "../records/model.ts";

/** A blip is not worth deferring a member for. */
const DEFER_AFTER_MS = 3000;
/** The new revision may be the cure for what was already unhealthy, so that holds its stage up for a moment. */
const TIME_TO_RECOVER_MS = 30_000;

export interface Failure {
  error: ErrorBody;
  isTransient: boolean;
  /** Retrying has ended. */
  final: boolean;
  forMs: number;
}

export function verdictOnFailure({ error, isTransient, final, forMs }: Failure, awaitsRoll = false): HealthVerdict {
  const retrying = { kind: "progressing", waitingFor: `another try after: ${error.message}` } as const;
  const evidence = { awaitsRoll, mayCatchUp: isTransient };
  const deferred = { kind: "deferred", error, final, needsPerson: !isTransient, evidence } as const;
  switch (faultOf(error)) {
    case "revision":
      return final ? { kind: "failed", error } : retrying;
    case "site":
      return final || forMs >= DEFER_AFTER_MS ? deferred : retrying;
    case "service":
      // An outage of the vault is waited out, however long. Going back would need the vault too.
      return isTransient ? retrying : deferred;
  }
}

export interface Trial {
  waitedMs: number;
  timeoutMs: number;
  /** The stage's wait has ended, and the target was healthy before it. */
  isRecheck: boolean;
  /** The subjects that were unhealthy before the revision came. */
  unhealthyBefore: readonly string[];
}

/** The worst of what its findings mean. */
export function verdictOnHealth({ findings, evidence, message }: HealthReport, trial: Trial): HealthVerdict {
  const verdicts = findings.map((finding) => verdictOnFinding(finding, trial));
  const worst = (["failed", "progressing", "deferred", "held"] as const)
    .map((kind) => verdicts.find((verdict) => verdict.kind === kind))
    .find((verdict) => verdict !== undefined) ?? { kind: "healthy", message };
  const warnings = verdicts.flatMap((verdict) => verdict.warnings ?? []);
  return {
    ...worst,
    warnings: warnings.length > 0 ? warnings : undefined,
    evidence: {
      ...evidence,
      // A restart that is held up takes nothing from what the target's other workloads have shown.
      isHealthy: worst.kind === "healthy" || worst.kind === "held",
      mayCatchUp: "needsPerson" in worst && !worst.needsPerson,
    },
  };
}

function verdictOnFinding(finding: Finding, trial: Trial): HealthVerdict {
  const { waitedMs, timeoutMs } = trial;
  const isOverdue = waitedMs >= timeoutMs;
  if (finding.kind === "healthy") return { kind: "healthy" };
  if (finding.kind === "held")
    return { kind: "held", error: finding.error, needsPerson: isOverdue, warnings: [finding.error] };
  if (finding.kind === "failed" && faultOf(finding.error) !== "revision") {
    return { kind: "deferred", error: finding.error, final: true, needsPerson: true };
  }
  const problem = finding.kind === "failed" ? finding.error.message : `It is waiting for ${finding.waitingFor}.`;
  if (trial.unhealthyBefore.includes(finding.subject)) {
    if (finding.kind === "progressing" && waitedMs < Math.min(TIME_TO_RECOVER_MS, timeoutMs)) {
      return { kind: "progressing", waitingFor: finding.waitingFor };
    }
    const message = `The ${finding.subject} was unhealthy before this revision came, and still is. ${problem}`;
    const error = { code: "AlreadyUnhealthy", message } satisfies Warning;
    const final = isOverdue || finding.kind === "failed";
    return { kind: "deferred", error, final, needsPerson: final, warnings: [error] };
  }
  if (finding.kind === "failed") return { kind: "failed", error: finding.error };
  if (trial.isRecheck) {
    const message = `At the end of the stage's wait it was again waiting for ${finding.waitingFor}.`;
    return { kind: "failed", error: { code: "WorkloadUnhealthy", message } };
  }
  if (!isOverdue) return { kind: "progressing", waitingFor: finding.waitingFor };
  const message = `After ${timeoutMs / 1000} s it was still waiting for ${finding.waitingFor}.`;
  return { kind: "failed", error: { code: "HealthTimedOut", message } };
}

/**
 * A target's stored verdict. Format 1 kept no evidence, called a cluster that did not answer `unreachable`, and called any
 * other lasting error `failed`, whoever was at fault.
 */
export function verdictOf({ state }: Target): StoredVerdict | undefined {
  const verdict = state?.verdict;
  if (!verdict || verdict.evidence) return verdict;
  if (verdict.kind === "healthy") return { ...verdict, evidence: PLAINLY_HEALTHY };
  if (!("error" in verdict) || faultOf(verdict.error) === "revision") return verdict;
  const final = !("final" in verdict) || verdict.final;
  return { ...verdict, kind: "deferred", final, needsPerson: false, evidence: { mayCatchUp: true } };
}
