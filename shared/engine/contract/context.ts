import type { FleetsyncError } from "../../common/errors.ts";
import type { Logger } from "../../common/log.ts";
import type { Report } from "./outcome.ts";
import type { Resource } from "./resource.ts";

/** What a type's own code may read. */
export interface Context<Ports = unknown> {
  readonly ports: Ports;
  readonly log: Logger;
  readonly operationTimeoutMs: number;
  /** A read of the outside that began after this `performance.now()` is new enough to be shared with this work. */
  readonly freshAfter: number;
  get<R extends Resource<unknown>>(id: string): Promise<R | undefined>;
  /** Every resource of this type under a parent resource. */
  children<R extends Resource<unknown>>(parentId: string, type: string): Promise<R[]>;
  /** The id of every resource that refers to this one, whatever its type. */
  referrers(id: string): Promise<string[]>;
  /** The live resources that watch a topic. */
  watchers<R extends Resource<unknown>>(topic: string): Promise<R[]>;
  /** In the order of their names, where those are short, plain and in lower case. */
  parts<Value>(resource: Resource<unknown>, kind: string): Promise<Value[]>;
  part<Value>(resource: Resource<unknown>, kind: string, name: string): Promise<Value | undefined>;
  /** The spec with its write-only fields, and the secrets that were generated for it. */
  unseal<Spec>(resource: Resource<Spec>): Promise<{ spec: Spec; generated: Record<string, string> }>;
  /** A keyed hash, which may be stored. It stays the same when the sealing key rotates. */
  digest(data: string | Buffer): Promise<string>;
  /** When a sweep last verified the resource's place. */
  verifiedAt(resource: Resource<unknown>): Promise<string | undefined>;
}

/** One run of a reconciler on one resource. */
export interface Pass<Ports = unknown, State = unknown> extends Context<Ports> {
  /** The topic whose signal is the only reason for this pass. */
  readonly topic: string | undefined;
  /** The resource's state with whatever this pass has saved. */
  readonly savedState: State | undefined;
  /** What brought the pass about, although it also has to see to whatever else is due. */
  readonly prompt: { topic?: string; sweeping?: boolean };
  /** Whether this error, returned now, would end the retries. */
  givesUp(error: FleetsyncError): boolean;
  /**
   * Asks for a pass whenever one of these topics is signalled. Call it before reading what the topics stand for,
   * so that no change falls between the two. A pass that ends `done` stops watching what it did not ask for.
   */
  watch(topics: readonly string[]): Promise<void>;
  /** What the resource watched when the pass began, for a pass that has no cause to work it out again. */
  readonly watching: readonly string[];
  /**
   * Call it between taking a precondition from the outside and writing with it, and after an unfenced create.
   * It starts the pass over if the resource, or any that the pass has read, has changed; and it moves `freshAfter`.
   */
  confirm(): Promise<void>;
  /** Has `confirm` also ask this, for intent that the pass has read from a part. */
  dependOn(isUnchanged: () => Promise<boolean>): void;
  /**
   * Commits progress at once, or starts the pass over if another writer came first. `generated` replaces the
   * resource's generated secrets.
   */
  save(report: Report<State> & { generated?: Record<string, string> }): Promise<void>;
}
