// The sweep's index lists every record by cluster and namespace, so that neighbours can share one drift check.

import { keys } from "./keys.ts";
import type { Write } from "../contract/backend-ports.ts";
import type { ResourceRecord, IndexRow } from "./records.ts";

export function indexRow(record: ResourceRecord, key: string): IndexRow {
  return { key, uid: record.uid, lane: record.place?.lane };
}

/** Lists the record, which is stored under `key`, beside the others of its place. */
export function sweepIndexWrite(record: ResourceRecord, key: string): Write {
  return { kind: "put", key: keys.sweep(record.uid, record.place), value: indexRow(record, key) };
}
