import pLimit from "p-limit";
import { STORE_LIMITS } from "../../engine/index.ts";
import { keyAfter, type Bounds } from "../limits.ts";
import { failureOf } from "./failures.ts";
import { isRowMissing, type Table } from "./table-client.ts";
import { PARTITION, type StoredRow } from "./table-rows.ts";

const PARALLEL_POINT_READS = 16;
/** Fewer keys than this are read one by one, side by side. */
const FEWEST_KEYS_FOR_A_RANGE = 3;
/** Once a range gives more rows than this for each key it answers, point reads are cheaper. */
const MOST_ROWS_PER_KEY = 8;
const WITHOUT_VALUE = ["RowKey", "Timestamp", "commitId"];

export interface ReadOptions {
  /** Leaves the chunks out, for a caller that only asks which rows exist and who wrote them. */
  withoutValues?: boolean;
}

export async function readRow(table: Table, key: string, options: ReadOptions = {}): Promise<StoredRow | undefined> {
  const queryOptions = selection(options);
  try {
    return await table.repeatable((client, request) =>
      client.getEntity<StoredRow>(PARTITION, key, { ...request, queryOptions }),
    );
  } catch (error) {
    if (isRowMissing(failureOf(error))) return undefined;
    throw error;
  }
}

export async function readRange(table: Table, bounds: Bounds, options: ReadOptions = {}): Promise<StoredRow[]> {
  const { from, below, limit } = bounds;
  if (limit === 0 || (below !== undefined && below <= from)) return [];
  // Keys cannot hold a quote, so they cannot end their literal.
  const filter = [`PartitionKey eq '${PARTITION}'`, from && `RowKey ge '${from}'`, below && `RowKey lt '${below}'`];
  const queryOptions = { filter: filter.filter(Boolean).join(" and "), ...selection(options) };
  const rows: StoredRow[] = [];
  let continuationToken: string | undefined;
  // Only a missing token ends a range: the service may cut a page short, even to nothing.
  do {
    const paging = { continuationToken, maxPageSize: limit - rows.length };
    const page = await table.repeatable((client, request) =>
      client
        .listEntities<StoredRow>({ ...request, queryOptions })
        .byPage(paging)
        .next(),
    );
    if (page.done) break;
    rows.push(...page.value);
    continuationToken = page.value.continuationToken;
  } while (continuationToken && rows.length < limit);
  return rows;
}

/** The rows that exist among `keys`, in no order. */
export async function readRows(table: Table, keys: readonly string[], options: ReadOptions = {}): Promise<StoredRow[]> {
  const limit = pLimit(PARALLEL_POINT_READS);
  const readGroup = async (group: string[]): Promise<StoredRow[]> => {
    const { rows, unanswered } = await readWhileDense(table, group, options);
    const singles = await Promise.all(unanswered.map((key) => limit(() => readRow(table, key, options))));
    return [...rows, ...singles.filter((row) => row !== undefined)];
  };
  try {
    return (await Promise.all(groupNeighbours(keys).map(readGroup))).flat();
  } finally {
    limit.clearQueue();
  }
}

/** Keys that differ from their first character on are rows of different kinds, with much else between them. */
function groupNeighbours(keys: readonly string[]): string[][] {
  const groups: string[][] = [];
  for (const key of [...new Set(keys)].sort()) {
    const group = groups.at(-1);
    if (group?.[0]?.startsWith(key.charAt(0))) group.push(key);
    else groups.push([key]);
  }
  return groups;
}

/** Each range starts at the first key still unanswered, which skips the gaps between runs of neighbours. */
async function readWhileDense(
  table: Table,
  sortedKeys: string[],
  options: ReadOptions,
): Promise<{ rows: StoredRow[]; unanswered: string[] }> {
  const wanted = new Set(sortedKeys);
  const below = keyAfter(sortedKeys.at(-1) ?? "");
  const rows: StoredRow[] = [];
  let unanswered = sortedKeys;
  while (unanswered.length >= FEWEST_KEYS_FOR_A_RANGE) {
    const limit = Math.min(unanswered.length * 4, STORE_LIMITS.rowsPerScan);
    const range = await readRange(table, { from: unanswered[0] ?? "", below, limit }, options);
    rows.push(...range.filter(({ rowKey }) => wanted.has(rowKey)));

    const reached = range[limit - 1]?.rowKey ?? below;
    const rest = unanswered.filter((key) => key > reached);
    const answered = unanswered.length - rest.length;
    unanswered = rest;
    if (range.length > answered * MOST_ROWS_PER_KEY) break;
  }
  return { rows, unanswered };
}

function selection({ withoutValues }: ReadOptions): { select?: string[] } {
  return withoutValues ? { select: WITHOUT_VALUE } : {};
}
