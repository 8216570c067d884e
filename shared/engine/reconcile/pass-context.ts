import { chunks } from "../../common/collections.ts";
import type { FleetsyncError } from "../../common/errors.ts";
import { StoreConflict, type Row, type Write } from "../contract/backend-ports.ts";
import type { Pass } from "../contract/context.ts";
import type { Resource } from "../contract/resource.ts";
import type { Core } from "../store/core.ts";
import { keys } from "../store/keys.ts";
import { ReadContext } from "../store/read-context.ts";
import type { ResourceRecord } from "../store/records.ts";
import { commitReport } from "../store/report.ts";
import { openSecrets, sealSecrets } from "../store/sealed-fields.ts";
import { latestTickOf } from "../store/stamps.ts";
import { indexRow } from "../store/sweep-index.ts";
import { CHECKPOINT_DELAY_MS, type CommitBatch } from "./commit-batch.ts";
import { isOverdue } from "./settle.ts";

const WATCHES_PER_COMMIT = 90;

/** What the passes of one job have in common. */
export interface PassGroup {
  batch: CommitBatch;
  correlationId: string;
  /** When this process first heard of the job's cause. */
  causeSeenAt: number;
  topic?: string;
  sweeping?: boolean;
}

export class PassContext extends ReadContext implements Pass {
  /** The record as last read or saved. */
  row: Row<ResourceRecord>;
  readonly topic: string | undefined;
  /** The topics that this pass has asked for. */
  readonly watched = new Set<string>();
  /** Set once the pass is known to rest on an old reading, even if the reconciler swallows the error. */
  superseded = false;
  readonly #group: PassGroup;
  readonly #checks: (() => Promise<boolean>)[] = [];
  readonly #versionsRead = new Map<string, string>();

  constructor(core: Core, row: Row<ResourceRecord>, group: PassGroup) {
    // The record holds the precondition of our last write. A vault read that began before it was stored could be
    // older than the value then written.
    super(core, Math.max(group.causeSeenAt, latestTickOf(row.value.savedAt)));
    const { operation, problem, wakeAtMs } = row.value;
    this.row = row;
    this.topic = operation || problem || wakeAtMs ? undefined : group.topic;
    this.#group = group;
  }

  get watching(): readonly string[] {
    return this.row.value.watches;
  }

  get savedState(): unknown {
    return this.row.value.state;
  }

  get prompt(): Pass["prompt"] {
    return this.#group;
  }

  dependOn(isUnchanged: () => Promise<boolean>): void {
    this.#checks.push(isUnchanged);
  }

  get correlationId(): string {
    return this.row.value.operation?.correlationId ?? this.#group.correlationId;
  }

  override async get<R extends Resource<unknown>>(id: string): Promise<R | undefined> {
    const resource = await super.get<R>(id);
    if (!this.#versionsRead.has(id)) this.#versionsRead.set(id, versionOf(resource));
    return resource;
  }

  givesUp(error: FleetsyncError): boolean {
    if (error instanceof StoreConflict) return false;
    return (
      !error.transient || isOverdue(this.row.value, { nowMs: Date.now(), timeoutMs: this.core.operationTimeoutMs })
    );
  }

  async watch(topics: readonly string[]): Promise<void> {
    const { key, value: record } = this.row;
    const known = new Set([...record.watches, ...this.watched]);
    const asked = [...new Set(topics.map((topic) => topic.toLowerCase()))];
    const added = asked.filter((topic) => !known.has(topic));
    for (const some of chunks(added, WATCHES_PER_COMMIT)) {
      const writes = some.map((topic): Write => ({
        kind: "put",
        key: keys.watch(topic, record),
        value: indexRow(record, key),
      }));
      await this.#group.batch.commit({ writes }, CHECKPOINT_DELAY_MS);
      // A change from before these rows existed was signalled to nobody, so no read from then will do.
      this.freshAfter = performance.now();
    }
    for (const topic of asked) this.watched.add(topic);
  }

  async confirm(): Promise<void> {
    this.freshAfter = performance.now();
    const [row, ...unchanged] = await Promise.all([
      this.core.loader.get(this.row.key),
      ...[...this.#versionsRead].map(async ([id, version]) => versionOf(await super.get(id)) === version),
      ...this.#checks.map((check) => check()),
    ]);
    if (row?.etag === this.row.etag && unchanged.every(Boolean)) return;
    this.superseded = true;
    throw new StoreConflict(this.row.key);
  }

  async save({ generated, ...report }: Parameters<Pass["save"]>[0]): Promise<void> {
    const next = { ...this.row.value, state: report.state ?? this.row.value.state };
    if (generated) {
      const { sealer } = this.core;
      next.sealed = await sealSecrets(sealer, next.uid, { ...(await openSecrets(sealer, next)), generated });
    }
    try {
      this.row = await commitReport(
        this.core,
        (change) => this.#group.batch.commit(change, CHECKPOINT_DELAY_MS),
        this.row,
        next,
        {
          report,
          correlationId: this.correlationId,
        },
      );
    } catch (error) {
      if (error instanceof StoreConflict) this.superseded = true;
      throw error;
    }
  }
}

function versionOf(resource: Resource<unknown> | undefined): string {
  return resource ? `${resource.uid} ${resource.generation}` : "absent";
}
