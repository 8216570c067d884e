import { z } from "zod";
import { invalidField } from "../../common/errors.ts";
import { isObject } from "../../common/json.ts";
import { parseResourceId } from "../../common/resource-id.ts";
import { validate } from "../../common/validate.ts";
import { STORE_LIMITS, type Range, type Row, type Store } from "../contract/backend-ports.ts";
import { requireRight } from "../contract/caller.ts";
import type { Forecast } from "../contract/resource-type.ts";
import type { Core } from "../store/core.ts";
import { keys } from "../store/keys.ts";
import { ReadContext } from "../store/read-context.ts";
import { batchingLoader } from "../store/rows.ts";
import { changedWriteOnlyFields } from "./changed-fields.ts";
import { draftWrite } from "./draft.ts";
import { resolveType, type ResourceRequest } from "./resource-request.ts";

const MAX_ASSUMED = 200;

/** What the body may hold beside a PUT's. */
const Options = z.object({
  assume: z
    .array(z.strictObject({ id: z.string().max(2000), apiVersion: z.string(), body: z.unknown() }))
    .max(MAX_ASSUMED)
    .default([]),
  /** Only check the request, and ask no vault or cluster. */
  checkOnly: z.boolean().default(false),
});

export interface WhatIfReply extends Forecast {
  /** The write-only fields of an existing resource that would change. Absent when there are none. */
  writeOnlyChanges?: string[];
}

/**
 * What a PUT would do. `assume` in the body lists PUTs to take as done first, in order, so that a resource can be tried
 * before what it refers to exists. Each is checked as a real one would be, with the caller's rights.
 */
export async function whatIf(real: Core, request: ResourceRequest & { body: unknown }): Promise<WhatIfReply> {
  requireRight(request.caller, resolveType(real, request).type.api.writeRight ?? "write", request.id.id);
  if (!isObject(request.body)) throw invalidField("The body", "must be a JSON object");
  const { assume, checkOnly, ...put } = request.body;
  const options = validate(Options, { assume, checkOnly });
  const rows = new Map<string, Row>();
  const store = overlaid(real.store, rows);
  const core = { ...real, store, loader: batchingLoader(real.runtime, store) };
  const { caller, correlationId } = request;
  for (const { id: text, apiVersion, body } of options.assume) {
    const id = parseResourceId(text, core.types.spelling);
    const { record, previous } = await draftWrite(core, { id, apiVersion, body, caller, correlationId, method: "PUT" });
    // Clients are cached by uid and generation, so an assumed credential must never take the next real generation.
    const generation =
      record.generation === previous?.generation
        ? record.generation
        : -1 - core.runtime.randomBytes(6).readUIntBE(0, 6);
    rows.set(keys.resource(id), { key: keys.resource(id), etag: "assumed", value: { ...record, generation } });
  }
  const draft = await draftWrite(core, { ...request, body: put, method: "PUT" });
  const forecast = options.checkOnly
    ? []
    : ((await draft.type.api.whatIf?.(draft.unsealed, new ReadContext(core))) ?? []);
  const writeOnlyChanges = await changedWriteOnlyFields(core, draft);
  return {
    ...(Array.isArray(forecast) ? { changes: forecast } : forecast),
    ...(writeOnlyChanges.length > 0 && { writeOnlyChanges }),
  };
}

/** The store as it would read with these rows in it. */
function overlaid(store: Store, rows: ReadonlyMap<string, Row>): Store {
  const withRows = (found: Iterable<Row>, isWanted: (key: string) => boolean): Map<string, Row> =>
    new Map([...found, ...[...rows.values()].filter(({ key }) => isWanted(key))].map((row) => [row.key, row]));
  const refuse = (): Promise<never> => Promise.reject(new Error("A dry run stores nothing."));
  return {
    get: async <Value>(key: string) => (rows.get(key) as Row<Value> | undefined) ?? store.get<Value>(key),
    getMany: async <Value>(wanted: readonly string[]) =>
      withRows((await store.getMany(wanted)).values(), (key) => wanted.includes(key)) as Map<string, Row<Value>>,
    async scan<Value>(range: Range) {
      const found = await store.scan(range);
      const limit = range.limit ?? Math.max(found.length + rows.size, 1);
      const last = found.length < (range.limit ?? STORE_LIMITS.rowsPerScan) ? undefined : found.at(-1)?.key;
      const isInPage = (key: string): boolean =>
        key.startsWith(range.prefix) && key > (range.after ?? "") && (last === undefined || key <= last);
      const page = [...withRows(found, isInPage).values()].sort((a, b) => (a.key < b.key ? -1 : 1));
      return page.slice(0, limit) as Row<Value>[];
    },
    commit: refuse,
    removeIfUnchanged: refuse,
    close: async () => undefined,
  };
}
