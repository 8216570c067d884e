import type { TransactionAction } from "@azure/data-tables";
import { StoreConflict } from "../../engine/index.ts";
import type { CheckedWrite } from "../limits.ts";
import { failureOf } from "./failures.ts";
import { isInDoubt, isRowMissing, storeUnavailable, type Table } from "./table-client.ts";
import { readRows } from "./table-reads.ts";
import { isTableEtag, PARTITION, toEntity } from "./table-rows.ts";

/** Stands for the ETag of a row that was written over before we could learn it. Like that one, it matches nothing. */
const SUPERSEDED_ETAG = "superseded";
/** How often other writers may remove a row between our seeing it and deleting it. */
const MAX_ROUNDS = 8;

type Etags = Map<string, string>;

/** One transaction, made to keep the port's rules where the service's differ. `commitId` must be unique. */
export async function commitWrites(table: Table, writes: CheckedWrite[], commitId: string): Promise<Etags> {
  const hopeless = writes.find((write) => write.kind === "replace" && write.etag !== "*" && !isTableEtag(write.etag));
  if (hopeless) throw new StoreConflict(hopeless.key);

  let toSend = writes;
  for (let round = 1; toSend.length > 0; round++) {
    try {
      return await submit(table, toSend, commitId);
    } catch (error) {
      const failure = failureOf(error);
      if (isInDoubt(failure)) return await findOutcome(table, writes, commitId, error);

      const culprit = failedWrite(toSend, error);
      const mayBeAbsentDelete = culprit ? culprit.kind === "delete" : toSend.some(({ kind }) => kind === "delete");
      if (isRowMissing(failure) && mayBeAbsentDelete && round < MAX_ROUNDS) {
        toSend = await withoutAbsentDeletes(table, writes);
      } else if (isFailedCondition(error) && culprit?.kind !== "delete") {
        throw new StoreConflict(culprit?.key);
      } else {
        throw storeUnavailable(error);
      }
    }
  }
  return new Map();
}

async function submit(table: Table, writes: CheckedWrite[], commitId: string): Promise<Etags> {
  const actions = writes.map((write) => toAction(write, commitId));
  const { subResponses } = await table.atMostOnce((client, request) => client.submitTransaction(actions, request));
  const etags: Etags = new Map();
  for (const [index, { kind, key }] of writes.entries()) {
    const { status = 500, etag } = subResponses[index] ?? {};
    // The SDK takes a reply that was cut short, or an error without a body, for success.
    if (status >= 300 || (kind !== "delete" && !etag)) throw new Error("The transaction's reply is incomplete.");
    if (kind !== "delete" && etag) etags.set(key, etag);
  }
  return etags;
}

function toAction(write: CheckedWrite, commitId: string): TransactionAction {
  if (write.kind === "delete") return ["delete", { partitionKey: PARTITION, rowKey: write.key }];
  const entity = toEntity(write.key, write.json, commitId);
  if (write.kind === "create") return ["create", entity];
  if (write.kind === "put") return ["upsert", entity, "Replace"];
  return ["update", entity, "Replace", { etag: write.etag }];
}

function isFailedCondition(error: unknown): boolean {
  const failure = failureOf(error);
  return failure.status === 412 || failure.code === "EntityAlreadyExists" || isRowMissing(failure);
}

/** The service starts its message with the failed action's index, unless there is only one action. */
function failedWrite(writes: CheckedWrite[], error: unknown): CheckedWrite | undefined {
  if (writes.length === 1) return writes[0];
  const index = error instanceof Error ? /^(\d+):/.exec(error.message)?.[1] : undefined;
  return index === undefined ? undefined : writes[Number(index)];
}

/** The service fails a transaction on the first absent row that it deletes, so look for all of them at once. */
async function withoutAbsentDeletes(table: Table, writes: CheckedWrite[]): Promise<CheckedWrite[]> {
  const keys = writes.filter(({ kind }) => kind === "delete").map(({ key }) => key);
  const present = new Set((await readRows(table, keys, { withoutValues: true })).map(({ rowKey }) => rowKey));
  return writes.filter(({ kind, key }) => kind !== "delete" || present.has(key));
}

/**
 * A transaction without a reply is never sent again: it would conflict with itself, or undo a newer write. One row
 * with its id proves that all of it was applied. No such row proves nothing, since it may yet arrive.
 */
async function findOutcome(table: Table, writes: CheckedWrite[], commitId: string, cause: unknown): Promise<Etags> {
  const keys = writes.filter(({ kind }) => kind !== "delete").map(({ key }) => key);
  const rows = await readRows(table, keys, { withoutValues: true });
  const ours = new Map(rows.filter((row) => row.commitId === commitId).map(({ rowKey, etag }) => [rowKey, etag]));
  if (ours.size === 0) throw storeUnavailable(cause);
  return new Map(keys.map((key) => [key, ours.get(key) ?? SUPERSEDED_ETAG]));
}
