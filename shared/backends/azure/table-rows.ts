import { gunzipSync, gzipSync } from "node:zlib";
import type { TableEntity } from "@azure/data-tables";
import type { Row } from "../../engine/index.ts";

/** A transaction cannot span partitions, so there is one. */
export const PARTITION = "fleetsync";
/** The most that one property holds. */
const CHUNK_BYTES = 64 * 1024;

/** A row as the table holds it: the value's UTF-8 JSON is in the binary properties `chunk0`, `chunk1` and so on. */
export interface StoredRow {
  rowKey: string;
  etag: string;
  /** The service sets it at each write. */
  timestamp: string;
  /** Names the commit that wrote the row, so that a writer whose reply was lost can find out what happened. */
  commitId: string;
  /** Set when the value is longer than a chunk. Azurite counts base64 against the 1 MiB of a row, so it must shrink. */
  encoding?: "gzip";
  [chunk: `chunk${number}`]: Uint8Array | undefined;
}

export function toEntity(key: string, json: string, commitId: string): TableEntity {
  const entity: TableEntity = { partitionKey: PARTITION, rowKey: key, commitId };
  let bytes = Buffer.from(json);
  if (bytes.length > CHUNK_BYTES) {
    bytes = gzipSync(bytes);
    entity.encoding = "gzip";
  }
  for (let index = 0; index * CHUNK_BYTES < bytes.length; index++) {
    entity[`chunk${index}`] = bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
  }
  return entity;
}

export function toRow<Value>(stored: StoredRow): Row<Value> {
  const chunks: Uint8Array[] = [];
  for (let chunk = stored["chunk0"]; chunk; chunk = stored[`chunk${chunks.length}`]) chunks.push(chunk);
  const bytes = Buffer.concat(chunks);
  const json = (stored.encoding === "gzip" ? gunzipSync(bytes) : bytes).toString();
  return { key: stored.rowKey, value: JSON.parse(json) as Value, etag: stored.etag };
}

/** Any other text matches no row. Sent as it is, it would be a bad request, or break out of its header. */
export function isTableEtag(etag: string): boolean {
  return /^W\/"[\x21\x23-\x7e]+"$/.test(etag);
}
