import type { Reason } from "../../shared/resources/inventory/items.ts";

export interface Member {
  name: string;
  stage: string;
  revision?: number;
  holds?: number;
  since?: string;
  state: string;
  waitingFor?: string;
  message?: string;
  error?: Reason;
}

/** The parts of a placement's `properties` that the page draws. */
export interface Placement {
  approvalBefore?: string[];
  status: {
    revision?: number;
    rolledBackTo?: number;
    state: string;
    message?: string;
    error?: Reason;
    warnings?: Reason[];
    awaitingApproval?: string;
    approvals?: { stage: string; revision: number; by: string; at: string }[];
    stages?: { name: string; state: string; waitUntil?: string }[];
    members?: Member[];
  };
}

export interface Revision {
  revision: number;
  createdAt: string;
  cause: string;
  state?: string;
  barred?: boolean;
  objects?: { vault: string; name: string; version: string }[];
}
