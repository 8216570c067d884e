// One pass, from top to bottom: load the record, run its reconciler, decide what the outcome means, and commit that.
import { asFleetsyncError, FleetsyncError } from "../../common/errors.ts";
import { sameJson } from "../../common/json.ts";
import type { Logger } from "../../common/log.ts";
import { StoreConflict, type Row, type Write } from "../contract/backend-ports.ts";
import type { Debounce, Outcome } from "../contract/outcome.ts";
import type { Core } from "../store/core.ts";
import { keys, wildcardTopicOf } from "../store/keys.ts";
import { recordOperations } from "../store/operations.ts";
import { checkFormat, type ResourceRecord } from "../store/records.ts";
import { commitReport } from "../store/report.ts";
import { retryOnConflict } from "../store/rows.ts";
import { tombstoneWrites } from "../store/tombstones.ts";
import { retriesFor } from "./awaited-removals.ts";
import { RESULT_DELAY_MS } from "./commit-batch.ts";
import { PassContext, type PassGroup } from "./pass-context.ts";
import { settle, type Settled } from "./settle.ts";

/** Watch rows that a commit has no room to delete are removed when their topic is next signalled. */
const UNWATCHES_PER_COMMIT = 8;

/** A resource that a job wants reconciled. */
export interface PassRequest {
  key: string;
  /** Both are set when the pass is for a signal: the resource that was found watching, and what. */
  uid?: string;
  topic?: string;
  /** Where it is not the job's own. */
  correlationId?: string;
  /** Whether the record, as first read, is one that this job is for. It gets no row when there is none. */
  wanted?(record: ResourceRecord | undefined): boolean;
  /** Ends the resource's work with this error, in place of running its reconciler. */
  failWith?: FleetsyncError;
}

/** `debounce` is told when the reconciler asks for one, which must be before the commit that leads to the signals. */
export function runPass(
  core: Core,
  request: PassRequest,
  group: PassGroup,
  debounce: (uid: string, asked: Debounce) => void,
): Promise<void> {
  let startedOnUid: string | undefined;
  async function tryOnce(): Promise<void> {
    const row = await load(core, request, startedOnUid);
    if (!row) return;
    startedOnUid = row.value.uid;

    const pass = new PassContext(core, row, group);
    const { failWith: error } = request;
    const outcome: Outcome<unknown> = error ? { kind: "failed", error } : await reconcile(core, pass);
    if (pass.superseded) throw new StoreConflict(row.key);
    // The calls to hung clusters time out by the hundred, and storing that can wait for a push.
    if (outcome.kind === "failed" && outcome.error.transient) await group.yieldsTo?.standBack();
    if (outcome.debounce) debounce(row.value.uid, outcome.debounce);

    // The reconciler may have saved progress, so the record to build on is the pass's and not the loaded one.
    const before = pass.row.value;
    const settled = settle(before, outcome, core.runtime.nowMs(), core.operationTimeoutMs);
    await commit(core, pass, { outcome, settled, group });
    logResult(core.log, before, settled, outcome, pass.correlationId);
    for (const hint of outcome.hints ?? []) await group.hint(hint, pass.correlationId);
  }
  // A conflict means that another writer came first, so all that the pass has decided rests on an old reading.
  return retryOnConflict(core.runtime, tryOnce, { savesOnTheWay: true });
}

async function load(
  { loader }: Core,
  request: PassRequest,
  startedOnUid: string | undefined,
): Promise<Row<ResourceRecord> | undefined> {
  const stored = await loader.get<ResourceRecord>(request.key);
  if (stored) checkFormat(stored.value.format);
  // A deleted record stays under its own key for a moment. Its passes go to its tombstone, which has another.
  const isLeftOver = stored?.value.goneAtMs !== undefined && stored.key !== keys.tombstone(stored.value.uid);
  const row = isLeftOver ? undefined : stored;
  if (startedOnUid === undefined) return request.wanted?.(row?.value) === false ? undefined : row;
  // If the resource was deleted under an earlier try, that try may have made something since. The tombstone undoes it.
  return row?.value.uid === startedOnUid ? row : loader.get<ResourceRecord>(keys.tombstone(startedOnUid));
}

async function reconcile({ types }: Core, pass: PassContext): Promise<Outcome<unknown>> {
  const record = pass.row.value;
  try {
    const type = types.ofRecord(record);
    if (!type) throw unknownType(record.type);
    const { controller } = type;
    const outcome = record.deleting ? controller?.remove?.(record, pass) : controller?.reconcile?.(record, pass);
    return (await outcome) ?? { kind: "done" };
  } catch (error) {
    return { kind: "failed", error: asFleetsyncError(error) };
  }
}

/** Stores the record with its operation, its events and its further work. A pass that changed nothing stores nothing. */
async function commit(
  core: Core,
  pass: PassContext,
  { outcome, settled, group }: { outcome: Outcome<unknown>; settled: Settled; group: PassGroup },
): Promise<void> {
  const before = pass.row.value;
  // Only a pass that ran to its end has asked for every topic that it needs.
  const watches = outcome.kind === "done" && !before.deleting ? pass.watched : [...before.watches, ...pass.watched];
  const next = { ...settled.record, watches: [...new Set(watches)] };
  const unwatches = unwatchWrites(before, next, group.topic);
  const reported = [outcome.events, outcome.signals, outcome.parts, outcome.owned, unwatches];
  if (!reported.some((list) => list?.length) && sameJson(before, next)) return;

  const isNowGone = before.goneAtMs === undefined && next.goneAtMs !== undefined;
  const announcesDelete = isNowGone && core.types.find(next.type)?.controller?.watched;
  const { writes, events } = recordOperations(core.runtime, settled.operation);
  const jobs = isNowGone ? [] : retriesFor(core.runtime, outcome, pass.correlationId);
  const saved = await commitReport(core, (change) => pass.commit(change, RESULT_DELAY_MS), pass.row, next, {
    report: { ...outcome, signals: [...(outcome.signals ?? []), ...(announcesDelete ? [next.id] : [])] },
    extra: { writes: [...writes, ...unwatches, ...(isNowGone ? tombstoneWrites(next) : [])], events, jobs },
    correlationId: pass.correlationId,
  });
  if (isNowGone) await core.store.removeIfUnchanged(saved.key, saved.etag);
}

/** Deletes the rows of topics that are no longer watched, first that of the signal which led here. */
function unwatchWrites(before: ResourceRecord, next: ResourceRecord, signalled: string | undefined): Write[] {
  const kept = new Set(next.watches);
  const heardDirectly = signalled !== undefined && !kept.has(wildcardTopicOf(signalled) ?? "") ? [signalled] : [];
  const dropped = [...new Set([...heardDirectly, ...before.watches])].filter((topic) => !kept.has(topic));
  return dropped.slice(0, UNWATCHES_PER_COMMIT).map((topic) => ({ kind: "delete", key: keys.watch(topic, before) }));
}

function logResult(
  log: Logger,
  before: ResourceRecord,
  { record, operation }: Settled,
  outcome: Outcome<unknown>,
  correlationId: string,
): void {
  const about = { resourceId: record.id, correlationId };
  if (outcome.kind === "failed" && !sameJson(before.problem, record.problem)) {
    log.warn("A pass failed.", { ...about, error: outcome.error });
  }
  if (!operation?.endTime) return;
  const { id: operationId, name: operationName, status } = operation;
  log.info("An operation ended.", { ...about, operationId, operationName, status });
}

function unknownType(type: string): FleetsyncError {
  const problem = `This instance does not serve the type '${type}'.`;
  return new FleetsyncError("InvalidResourceType", {
    problem,
    remedy: "Run the release that stored it.",
    transient: true,
  });
}
