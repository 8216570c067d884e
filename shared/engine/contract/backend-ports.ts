// What the engine needs of a backend: a store, a queue, sinks for events, and the sealing key.

import { FleetsyncError } from "../../common/errors.ts";

/** Table Storage's limits. Every backend enforces them, so what works on one works on all. */
export const STORE_LIMITS = {
  writesPerCommit: 100,
  /** Of values as UTF-8 JSON. Base64 and the batch envelope bring this close to the service's 4 MiB. */
  bytesPerCommit: 2_500_000,
  bytesPerRow: 900_000,
  rowsPerScan: 1000,
} as const;

/** Keys are at most 500 printable ASCII characters, none of `/ \ # ? '`, and sort by character code. */
export interface Row<Value = unknown> {
  key: string;
  /** Any JSON value. */
  value: Value;
  /** Opaque. It changes with every write of the row, even of an equal value, and is never reused. */
  etag: string;
  /** When the store applied the write, by its own clock. Only for a scan that asks, and only if the store can tell. */
  writtenAtMs?: number;
}

export type Write =
  /** Conflicts when the row exists. */
  | { kind: "create"; key: string; value: unknown }
  /** Conflicts when the row is absent or has another ETag. The ETag `*` matches any row that exists. */
  | { kind: "replace"; key: string; value: unknown; etag: string }
  /** Never conflicts. */
  | { kind: "put"; key: string; value: unknown }
  /** Never conflicts, even when the row is absent. To guard one, `replace` another row in the same commit. */
  | { kind: "delete"; key: string };

export interface Range {
  prefix: string;
  /** Only keys greater than this one. */
  after?: string;
  /** Only keys less than this one. */
  before?: string;
  /** At most `STORE_LIMITS.rowsPerScan`, which is the default. */
  limit?: number;
  withWriteTimes?: boolean;
}

/** A sorted, strongly consistent table that many instances share. An outage is a transient `StoreUnavailable`. */
export interface Store {
  get<Value>(key: string): Promise<Row<Value> | undefined>;
  /** The rows that exist, by key. Neighbouring keys cost far fewer requests than a `get` each. */
  getMany<Value>(keys: readonly string[]): Promise<Map<string, Row<Value>>>;
  /** Rows in key order. Fewer than `limit` means that the range has no more. */
  scan<Value>(range: Range): Promise<Row<Value>[]>;
  /**
   * Applies all writes durably, or none; a key may appear once. Resolves to the new ETag of each row written.
   * Rejects with `StoreConflict` when a condition fails. After `StoreUnavailable` it may or may not have been applied.
   */
  commit(writes: readonly Write[]): Promise<Map<string, string>>;
  /** Deletes the row if it still has this ETag, and otherwise does nothing. */
  removeIfUnchanged(key: string, etag: string): Promise<void>;
  close(): Promise<void>;
}

export class StoreConflict extends FleetsyncError {
  /** The row whose condition failed, when the backend can tell. */
  readonly key: string | undefined;

  constructor(key?: string) {
    super("StoreConflict", { problem: "Another writer came first.", remedy: "Try again.", transient: true });
    this.key = key;
  }
}

/** Points to a job's row in the store. The row is what counts, so a lost or repeated message does no harm. */
export interface WorkMessage {
  job: string;
  /** The cluster that the job talks to. */
  lane?: string;
  urgent?: boolean;
  /** How often the job has been postponed because the store or the bus failed. */
  attempt?: number;
  /** Identifies the message that was sent to postpone the job, among any other messages for the same job. */
  copy?: string;
}

export interface OutgoingMessage {
  body: WorkMessage;
  /** Epoch milliseconds before which it is not delivered. */
  notBeforeMs?: number;
}

/** Sends work to any instance. Messages may be repeated, reordered or lost. An outage is a transient `QueueUnavailable`. */
export interface Queue {
  send(messages: readonly OutgoingMessage[]): Promise<void>;
}

export type Settlement = { kind: "complete" } | { kind: "deadLetter"; reason: string; description: string };

export interface ReceivedMessage {
  /** Parsed JSON when the message holds that, and otherwise its text or bytes. */
  body: unknown;
  /** 1 for the first delivery. */
  deliveryCount: number;
}

/** When it rejects, the message is delivered again. */
export type MessageHandler = (delivery: ReceivedMessage) => Promise<Settlement>;

export interface Subscription {
  /** Takes no more messages, and resolves when the handlers under way have ended. */
  drain(): Promise<void>;
}

/** A CloudEvents 1.0 event in its structured JSON form. */
export interface CloudEvent {
  specversion: "1.0";
  id: string;
  source: string;
  type: string;
  subject: string;
  time: string;
  datacontenttype: "application/json";
  data: Record<string, unknown>;
}

/** Where published events go. When `publish` rejects, the same events are offered again later. */
export interface EventSink {
  /** Stable across restarts: it is stored with events that wait for this sink. */
  readonly name: string;
  publish(events: readonly CloudEvent[]): Promise<void>;
}

export const MIN_KEY_LENGTH = 32;

export interface SealingKey {
  /** Letters, digits and `-`. It is stored beside whatever was sealed with this key. */
  id: string;
  /** Text of `MIN_KEY_LENGTH` characters or more, from which the AES key is derived. */
  secret: string;
}

/** The versions of the sealing key. A version that cannot be had is a `SealingKeyUnavailable` error. */
export interface Keyring {
  current(): Promise<SealingKey>;
  byId(id: string): Promise<SealingKey>;
}
