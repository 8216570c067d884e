import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import { sameJson } from "../../common/json.ts";
import { StoreConflict, type Row, type Write } from "../contract/backend-ports.ts";
import type { Outcome } from "../contract/outcome.ts";
import type { Core } from "../store/core.ts";
import { familyOf, keys } from "../store/keys.ts";
import { recordOperations } from "../store/operations.ts";
import { checkFormat, type ResourceRecord } from "../store/records.ts";
import { commitReport } from "../store/report.ts";
import { retryOnConflict } from "../store/rows.ts";
import { burialWrites } from "../store/tombstones.ts";
import { RESULT_DELAY_MS } from "./commit-batch.ts";
import { Pauses } from "./debounce.ts";
import { PassContext, type PassGroup } from "./pass-context.ts";
import { Turns } from "./pass-queue.ts";
import { settle, type Settled } from "./settle.ts";

/** Watch rows that a commit has no room to delete are removed when their topic is next signalled. */
const UNWATCHES_PER_COMMIT = 8;

export interface Target {
  key: string;
  /** Set when the pass is for a signal: the resource that was found watching. */
  uid?: string;
  /** Whether the record, as first read, is one that this job is for. It gets no row when there is none. */
  wanted?(record: ResourceRecord | undefined): boolean;
}

/** Runs reconcilers and stores what they report. */
export class Passes {
  readonly #core: Core;
  readonly #turns = new Turns();
  readonly #pauses = new Pauses();

  constructor(core: Core) {
    this.#core = core;
  }

  /** `failWith` ends each target's work with that error, in place of running its reconciler. */
  async run(targets: readonly Target[], group: PassGroup, failWith?: FleetsyncError): Promise<void> {
    const run = async (target: Target): Promise<void> => {
      if (target.uid && group.topic && !(await this.#pauses.admit(target.uid, group.topic))) return;
      await this.#turns.take(target, group, (joint) => this.#converge(target, joint, failWith));
    };
    await group.batch.runAll(targets.map((target) => () => run(target)));
  }

  async #converge(target: Target, group: PassGroup, failWith: FleetsyncError | undefined): Promise<void> {
    const { loader } = this.#core;
    let uid: string | undefined;
    await retryOnConflict(async () => {
      let row = await loader.get<ResourceRecord>(target.key);
      if (row) checkFormat(row.value.format);
      if (row?.value.goneAtMs !== undefined && row.key !== keys.tombstone(row.value.uid)) row = undefined;
      if (uid === undefined && target.wanted?.(row?.value) === false) return;
      // The resource was deleted under an earlier try, which may have made something since: undo that now.
      if (uid !== undefined && row?.value.uid !== uid) row = await loader.get<ResourceRecord>(keys.tombstone(uid));
      if (!row) return;
      uid = row.value.uid;
      await this.#pass(row, group, failWith);
    });
  }

  async #pass(row: Row<ResourceRecord>, group: PassGroup, failWith: FleetsyncError | undefined): Promise<void> {
    const core = this.#core;
    const pass = new PassContext(core, row, group);
    const outcome: Outcome<unknown> = failWith ? { kind: "failed", error: failWith } : await this.#reconcile(pass);
    if (pass.superseded) throw new StoreConflict(row.key);

    const before = pass.row.value;
    if (outcome.gather) this.#pauses.begin(before.uid, outcome.gather);
    const settled = settle(before, outcome, { nowMs: Date.now(), timeoutMs: core.operationTimeoutMs });
    const watches = outcome.kind === "done" && !before.deleting ? pass.watched : [...before.watches, ...pass.watched];
    const next = { ...settled.record, watches: [...new Set(watches)] };
    const unwatches = unwatchWrites(before, next, group.topic);
    const reported = [outcome.events, outcome.signals, outcome.parts, outcome.owned, unwatches].some(
      (list) => list?.length,
    );
    if (!reported && sameJson(before, next)) return;

    const buried = before.goneAtMs === undefined && next.goneAtMs !== undefined;
    const { writes, events } = recordOperations(settled.operation);
    const signals = [...(outcome.signals ?? []), ...(buried && core.types.find(next.type)?.watched ? [next.id] : [])];
    const saved = await commitReport(core, (change) => group.batch.commit(change, RESULT_DELAY_MS), pass.row, next, {
      report: { ...outcome, signals },
      extra: { writes: [...writes, ...unwatches, ...(buried ? burialWrites(next) : [])], events },
      correlationId: pass.correlationId,
    });
    this.#logResult(before, settled, outcome, pass.correlationId);
    if (buried) await core.store.removeIfUnchanged(saved.key, saved.etag);
  }

  async #reconcile(pass: PassContext): Promise<Outcome<unknown>> {
    const record = pass.row.value;
    try {
      const type = this.#core.types.ofRecord(record);
      if (!type) throw unknownType(record.type);
      return (
        (await (record.deleting ? type.remove?.(record, pass) : type.reconcile?.(record, pass))) ?? { kind: "done" }
      );
    } catch (error) {
      return { kind: "failed", error: asFleetsyncError(error) };
    }
  }

  #logResult(
    before: ResourceRecord,
    { record, operation }: Settled,
    outcome: Outcome<unknown>,
    correlationId: string,
  ): void {
    const { log } = this.#core;
    const about = { resourceId: record.id, correlationId };
    if (outcome.kind === "failed" && !sameJson(before.problem, record.problem)) {
      log.warn("A pass failed.", { ...about, error: outcome.error });
    }
    if (operation?.endTime) {
      log.info("An operation ended.", {
        ...about,
        operationId: operation.id,
        operationName: operation.name,
        status: operation.status,
      });
    }
  }
}

/** Deletes the rows of topics that are no longer watched, first that of the signal which led here. */
function unwatchWrites(before: ResourceRecord, next: ResourceRecord, signalled: string | undefined): Write[] {
  const kept = new Set(next.watches);
  const heardDirectly = signalled !== undefined && !kept.has(familyOf(signalled) ?? "") ? [signalled] : [];
  const dropped = [...new Set([...heardDirectly, ...before.watches])].filter((topic) => !kept.has(topic));
  return dropped.slice(0, UNWATCHES_PER_COMMIT).map((topic) => ({ kind: "delete", key: keys.watch(topic, before) }));
}

function unknownType(type: string): FleetsyncError {
  const problem = `This instance does not serve the type '${type}'.`;
  return new FleetsyncError("InvalidResourceType", {
    problem,
    remedy: "Run the release that stored it.",
    transient: true,
  });
}
