import { randomUUID } from "node:crypto";
import { parseResourceId } from "../../common/resource-id.ts";
import type { OwnedChange } from "../contract/outcome.ts";
import type { Change } from "./changes.ts";
import type { Core } from "./core.ts";
import { keys } from "./keys.ts";
import { FORMAT, liveRecord, type ResourceRecord } from "./records.ts";
import { guardedWrite } from "./rows.ts";
import { stamp } from "./stamps.ts";
import { sweepIndexWrite } from "./sweep-index.ts";

/** What an owner's wishes come to. Owned resources have no operations: their owner reports for them. */
export async function ownedChanges(
  core: Core,
  owner: ResourceRecord,
  wishes: readonly OwnedChange[],
): Promise<Change[]> {
  const atMs = Date.now();
  const changes = wishes.map(async ({ id, spec, place, deleting }): Promise<Change[]> => {
    const parsed = parseResourceId(id);
    const key = keys.resource(parsed);
    const row = await core.loader.get<ResourceRecord>(key);
    const existing = liveRecord(row);
    if (!existing === !!deleting) return [];
    const record: ResourceRecord = {
      ...(existing ?? {
        format: FORMAT,
        id,
        name: parsed.name,
        type: parsed.type,
        uid: randomUUID(),
        generation: 1,
        writes: 1,
        systemData: owner.systemData,
        references: [],
        watches: [],
        provisioningState: "Creating",
        place: { ...place, lane: place.lane.toLowerCase() },
      }),
      spec,
      deleting,
      struggle: undefined,
      wakeAtMs: atMs,
      savedAt: stamp(),
    };
    const writes = [guardedWrite(key, record, row), ...(existing ? [] : [sweepIndexWrite(record, key)])];
    return [{ writes, wakes: [{ key, lane: record.place?.lane, atMs }] }];
  });
  return (await Promise.all(changes)).flat();
}
