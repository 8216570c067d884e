import type { ErrorBody } from "../../common/errors.ts";
import type { Delivered } from "./write/plan.ts";

export interface Condition {
  type: "Create" | "Update" | "Ready" | "Restarted" | "Warning";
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
  /** When the data last changed, or was repaired. */
  deliveredAt?: string;
  /** The failure for which an event has been published, so that each is published once. */
  announced?: ErrorBody;
  restarts?: Restarts;
  /** Before the first delivery: a pass has begun to replace the data of an object that was already there. */
  overwriting?: boolean;
  /** The delivered versions whose expiry has been warned of. */
  warned?: string[];
}

/** Where a Secret's workloads stand. Each is known by its `labelOf`. */
export interface Restarts {
  /** Counts the changes of data. It never goes back, so data that returns to an earlier value rolls them again. */
  serial: number;
  /** Those that have not yet been rolled for the present data. One that does not exist will start with it. */
  owed: string[];
  /** `announced` once its event has been published. None while the resource names no workload. */
  faults?: { workload: string; code: ErrorBody["code"]; message: string; announced?: boolean }[];
}
