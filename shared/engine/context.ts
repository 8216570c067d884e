import type { FleetsyncError } from "../common/errors.ts";
import type { Logger } from "../common/log.ts";
import type { Core } from "./core.ts";
import { keys } from "./keys.ts";
import { liveRecord, type ResourceRecord, type WatchRow } from "./records.ts";
import { parseResourceId } from "./resource-id.ts";
import type { Report, Resource } from "./resource-type.ts";
import { scanAll } from "./rows.ts";
import { unsealSpec } from "./sealed-fields.ts";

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

export class ReadContext implements Context {
  protected readonly core: Core;
  freshAfter: number;

  constructor(core: Core, freshAfter = performance.now()) {
    this.core = core;
    this.freshAfter = freshAfter;
  }

  get ports(): unknown {
    return this.core.ports;
  }

  get operationTimeoutMs(): number {
    return this.core.operationTimeoutMs;
  }

  get log(): Logger {
    return this.core.log;
  }

  async get<R extends Resource<unknown>>(id: string): Promise<R | undefined> {
    return liveRecord(await this.core.loader.get<ResourceRecord>(keys.resourceOf(id))) as R | undefined;
  }

  async children<R extends Resource<unknown>>(parentId: string, type: string): Promise<R[]> {
    const parent = parseResourceId(parentId);
    const rows = await scanAll<ResourceRecord>(this.core.store, { prefix: keys.collection(type, parent, parent) });
    return rows.flatMap((row) => liveRecord(row) ?? []) as Resource<unknown>[] as R[];
  }

  async referrers(id: string): Promise<string[]> {
    return (await scanAll<string>(this.core.store, { prefix: keys.references(id) })).map((row) => row.value);
  }

  async watchers<R extends Resource<unknown>>(topic: string): Promise<R[]> {
    const watches = await scanAll<WatchRow>(this.core.store, { prefix: keys.watches(topic) });
    const records = await Promise.all(
      watches.map(async ({ value }) => {
        const record = liveRecord(await this.core.loader.get<ResourceRecord>(value.key));
        return record?.uid === value.uid ? [record] : [];
      }),
    );
    return records.flat() as Resource<unknown>[] as R[];
  }

  async parts<Value>(resource: Resource<unknown>, kind: string): Promise<Value[]> {
    const rows = await scanAll<Value>(this.core.store, { prefix: keys.parts(resource.uid, kind) });
    return rows.map((row) => row.value);
  }

  async part<Value>(resource: Resource<unknown>, kind: string, name: string): Promise<Value | undefined> {
    return (await this.core.loader.get<Value>(keys.part(resource.uid, kind, name)))?.value;
  }

  unseal<Spec>(resource: Resource<Spec>): Promise<{ spec: Spec; generated: Record<string, string> }> {
    return unsealSpec(this.core.sealer, resource);
  }

  digest(data: string | Buffer): Promise<string> {
    return this.core.digester.digest(data);
  }

  async verifiedAt(resource: Resource<unknown>): Promise<string | undefined> {
    const { type, place } = resource as ResourceRecord;
    return place && (await this.core.loader.get<string>(keys.verified(type, place)))?.value;
  }
}
