import { randomUUID } from "node:crypto";
import { allEnded, groupBy } from "../../common/collections.ts";
import { STORE_LIMITS, StoreConflict, type Row, type Write } from "../contract/backend-ports.ts";
import type { Survey } from "../contract/resource-type.ts";
import type { Resource } from "../contract/resource.ts";
import type { PassGroup } from "../reconcile/pass-context.ts";
import type { Passes } from "../reconcile/run-pass.ts";
import type { Core } from "../store/core.ts";
import { newJob, type Job } from "../store/jobs.ts";
import { keys } from "../store/keys.ts";
import { ReadContext } from "../store/read-context.ts";
import { checkFormat, type ResourceRecord, type WatchRow } from "../store/records.ts";
import { guardedWrite } from "../store/rows.ts";
import { forget, hasExpired } from "../store/tombstones.ts";

/** Starts a sweep if one is due within `slackMs`, on one instance only. Resolves to the time until the next. */
export async function startSweep(core: Core, slackMs: number): Promise<number> {
  const last = await core.store.get<{ startedAtMs: number }>(keys.lastSweep);
  const startedAtMs = Date.now();
  const sinceMs = startedAtMs - (last?.value.startedAtMs ?? 0);
  // A start in the future means that a clock was wrong, and must not hold the sweep up.
  if (Math.abs(sinceMs) < core.sweepMs - slackMs) return core.sweepMs - sinceMs;
  const correlationId = randomUUID();
  const jobs = [
    newJob({ kind: "sweep", cause: correlationId }, { correlationId }),
    newJob({ kind: "retire" }, { correlationId }),
  ];
  try {
    await core.outbox.commit([{ writes: [guardedWrite(keys.lastSweep, { startedAtMs }, last)], jobs }], correlationId);
  } catch (error) {
    if (!(error instanceof StoreConflict)) throw error;
  }
  return core.sweepMs;
}

/** Turns one page of all resources into a survey for each lane. */
export async function sweepPage(core: Core, job: Job<"sweep">): Promise<void> {
  const { cause, correlationId } = job;
  const rows = await core.store.scan<WatchRow>({ prefix: keys.swept, after: job.after });
  const jobs = [...groupBy(rows, (row) => row.value.lane)].map(([lane, inLane]): Job => {
    const targets = inLane.map((row) => row.value.key);
    return {
      ...newJob({ kind: "survey", cause, targets }, { correlationId, lane }),
      key: keys.surveyJob(targets[0] ?? ""),
    };
  });
  if (rows.length === STORE_LIMITS.rowsPerScan) {
    jobs.push(newJob({ kind: "sweep", cause, after: rows.at(-1)?.key }, { correlationId }));
  }
  await core.outbox.enqueue(jobs, [{ kind: "delete", key: job.key }]);
}

/** Has each type look over its resources, place by place. Resolves to the rows that say which places were verified. */
export async function survey(core: Core, passes: Passes, job: Job<"survey">, group: PassGroup): Promise<Write[]> {
  const verifiedAt = new Date(job.dueAtMs).toISOString();
  const rows = await upkeep(core, [...(await core.store.getMany<ResourceRecord>(job.targets)).values()]);
  const places = groupBy(rows, ({ value }) => `${value.type} ${value.place?.group}`);
  const writes = await allEnded(
    [...places.values()].map(async (inPlace): Promise<Write[]> => {
      // An operation or a retry that is under way has a job of its own.
      const idle = inPlace.filter(({ value }) => !value.operation && !(value.problem && value.wakeAtMs));
      const healthy = idle.map((row) => row.value).filter((record) => !record.problem);
      const { stale, verified } = await look(core, healthy, group);
      const flagged = new Set<Resource>(stale);
      await passes.run(
        idle.filter(({ value }) => value.problem ?? flagged.has(value)).map(({ key }) => ({ key })),
        { ...group, sweeping: true },
      );
      const { type, place } = healthy[0] ?? {};
      return verified && type && place ? [{ kind: "put", key: keys.verified(type, place), value: verifiedAt }] : [];
    }),
  );
  return writes.flat();
}

async function look(core: Core, records: ResourceRecord[], group: PassGroup): Promise<Survey<Resource>> {
  const type = records[0] && core.types.ofRecord(records[0]);
  if (!type?.survey) {
    return {
      stale: records.filter((record) => type && (record.deleting ? "remove" : "reconcile") in type),
      verified: false,
    };
  }
  try {
    return await type.survey(records, new ReadContext(core, group.causeSeenAt));
  } catch (error) {
    core.log.warn("A survey failed, so each of its resources gets a pass.", {
      error,
      correlationId: group.correlationId,
    });
    return { stale: records, verified: false };
  }
}

/** Forgets old tombstones and seals credentials anew under the current key. Gives the rows that remain. */
async function upkeep(core: Core, rows: Row<ResourceRecord>[]): Promise<Row<ResourceRecord>[]> {
  const nowMs = Date.now();
  for (const row of rows) {
    const record = row.value;
    checkFormat(record.format);
    try {
      if (hasExpired(record, nowMs)) await forget(core, record);
      const sealed = record.sealed && (await core.sealer.reseal(record.sealed, record.uid));
      if (sealed) await core.store.commit([guardedWrite(row.key, { ...record, sealed }, row)]);
    } catch (error) {
      if (!(error instanceof StoreConflict))
        core.log.warn("Upkeep of a resource failed.", { resourceId: record.id, error });
    }
  }
  return rows.filter((row) => !hasExpired(row.value, nowMs));
}
