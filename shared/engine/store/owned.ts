import { parseResourceId } from "../../common/resource-id.ts";
import type { OwnedChange } from "../contract/outcome.ts";
import type { Change } from "./changes.ts";
import type { Core } from "./core.ts";
import { keys } from "./keys.ts";
import { FORMAT, liveRecord, type ResourceRecord } from "./records.ts";
import { guardedWrite } from "./rows.ts";
import { stamp } from "./stamps.ts";
import { sweepIndexWrite } from "./sweep-index.ts";

/** The writes that create or begin to delete what a resource owns. These have no operations: their owner reports for them. */
export async function ownedChanges(
  core: Core,
  owner: ResourceRecord,
  asked: readonly OwnedChange[],
): Promise<Change[]> {
  const atMs = core.runtime.nowMs();
  const changes = asked.map(async ({ id, spec, place, deleting }): Promise<Change[]> => {
    const parsed = parseResourceId(id);
    const key = keys.resource(parsed);
    const row = await core.loader.get<ResourceRecord>(key);
    const existing = liveRecord(row);
    const isAlreadySo = deleting ? !existing : !!existing;
    if (isAlreadySo) return [];
    const record: ResourceRecord = {
      ...(existing ?? {
        id,
        name: parsed.name,
        type: parsed.type,
        uid: core.runtime.randomUuid(),
        generation: 1,
        writes: 1,
        systemData: owner.systemData,
        references: [],
        watches: [],
        provisioningState: "Creating",
        place: { ...place, lane: place.lane.toLowerCase() },
      }),
      format: FORMAT,
      spec,
      deleting,
      struggle: undefined,
      wakeAtMs: atMs,
      savedAt: stamp(core.runtime),
    };
    const writes = [guardedWrite(key, record, row), ...(existing ? [] : [sweepIndexWrite(record, key)])];
    return [{ writes, wakes: [{ key, lane: record.place?.lane, atMs }] }];
  });
  return (await Promise.all(changes)).flat();
}
