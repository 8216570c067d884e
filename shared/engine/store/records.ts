import { FleetsyncError, type ErrorBody } from "../../common/errors.ts";
import type { Row } from "../contract/backend-ports.ts";
import type { Caller } from "../contract/caller.ts";
import type { Place, Resource } from "../contract/resource.ts";
import type { Stamp } from "./stamps.ts";

/** The version of everything in the store: keys, records, jobs, and each type's spec, state and parts. */
export const FORMAT = 2;

/** How long operations, events and request ids are kept. */
export const RETENTION_MS = 7 * 24 * 3600_000;

export interface SystemData {
  createdBy: string;
  createdByType: Caller["type"];
  createdAt: string;
  lastModifiedBy: string;
  lastModifiedByType: Caller["type"];
  lastModifiedAt: string;
}

/** An object that may still be in a cluster, although nothing looks after it any more. */
export interface LeftBehind {
  resourceId: string;
  namespace?: string;
  name: string;
  /** Why its removal last failed. */
  error?: ErrorBody;
}

export interface Operation {
  id: string;
  resourceId: string;
  kind: "Write" | "Delete" | "Action";
  /** Such as `Microsoft.Kubernetes/connectedClusters/write`. */
  name: string;
  status: "InProgress" | "Succeeded" | "Failed" | "Canceled";
  startTime: string;
  endTime?: string;
  waitingFor?: string;
  error?: ErrorBody;
  /** For a delete that ended without the removals that it waited for: the first of them, and how many there were. */
  leftBehind?: LeftBehind[];
  leftBehindCount?: number;
  correlationId: string;
  caller: string;
  callerName?: string;
  /** Set for the write that made the resource. */
  created?: true;
  /** For any other write: the names of the first fields that it changed. */
  changed?: string[];
}

export interface ResourceRecord extends Resource {
  format: number;
  location?: string;
  tags?: Record<string, string>;
  systemData: SystemData;
  /** Counts accepted requests. The ETag is made from it, so that a status update fails nobody's `If-Match`. */
  writes: number;
  /** The write-only fields and generated secrets. */
  sealed?: string;

  place?: Place;
  references: string[];
  watches: string[];
  /** The operation under way. */
  operation?: Operation;
  /** When the next pass is due. Only the job with this time runs it, so chains of polls never multiply. */
  wakeAtMs?: number;
  /** The retries under way: since when, and how often, passes have ended without progress. The name is a stored one. */
  struggle?: { sinceMs: number; attempts: number };
  savedAt: Stamp;
}

/** A row of the watch index or of the sweep index. */
export interface IndexRow {
  key: string;
  uid: string;
  lane?: string;
}

/**
 * The record, unless it is deleted. A commit cannot delete a row conditionally, so a delete first marks the record with
 * `goneAtMs`, and the row is removed afterwards.
 */
export function liveRecord(row: Row<ResourceRecord> | undefined): ResourceRecord | undefined {
  if (row) checkFormat(row.value.format);
  return row?.value.goneAtMs === undefined ? row?.value : undefined;
}

export function eTagOf(record: ResourceRecord): string {
  return `"${record.uid}-${record.writes}"`;
}

export function checkFormat(format: number): void {
  if (format <= FORMAT) return;
  throw new FleetsyncError("StoredFormatTooNew", {
    problem: `The stored data has format ${format}, and this release of fleetsync reads formats up to ${FORMAT}.`,
    remedy: "Run the newer release that wrote it. Nothing was changed.",
    transient: true,
  });
}
