import { faultOf } from "../../../clusters/fault.ts";
import { sameText } from "../../../common/resource-id.ts";
import type { SyncState } from "../../../delivery/secret/state/state.ts";
import { isReady } from "../../../delivery/secret/status.ts";
import type { ResourceRecord } from "../../../engine/index.ts";
import { placeOf } from "../../../framework/define.ts";
import { classId, objectsNamedBy } from "../../secret-syncs/plan.ts";
import type { ProviderClass } from "../../secret-syncs/provider-classes.ts";
import type { SecretSync } from "../../secret-syncs/schema.ts";
import type { InventoryTarget } from "./schema.ts";
import type { Lookups } from "./lookups.ts";
import { measureObjects, withObjects, type MeasuredObject } from "./objects.ts";
import { targetStatusOf, type TargetStatus } from "./target-status.ts";

interface TargetDetails extends Pick<InventoryTarget, "resourceId" | "name" | "vault"> {
  state: SyncState | undefined;
  status: TargetStatus;
  objects: MeasuredObject[];
}

/** What syncs and placements' deliveries have in common. */
export async function describeTarget(
  record: ResourceRecord,
  lookups: Lookups,
  { resourceId, name, vault, state, status, objects }: TargetDetails,
): Promise<InventoryTarget> {
  const { lane, group: namespace } = placeOf(record);
  const [cluster, sweptAt] = await Promise.all([lookups.cluster(lane), lookups.verifiedAt(record)]);
  return {
    kind: "target",
    resourceId,
    ...cluster,
    namespace,
    name,
    vault,
    ...withObjects(status, objects, lookups.context.runtime.nowMs()),
    deliveredAt: state?.deliveredAt,
    verifiedAt: [state?.lastSuccessfulSyncTime, isReady(state) ? sweptAt : undefined].filter(Boolean).sort().at(-1),
  };
}

export async function describeSync(record: ResourceRecord, lookups: Lookups): Promise<InventoryTarget[]> {
  const sync = record as unknown as SecretSync;
  const { state, problem } = sync;
  const providerClass = await lookups.get<ProviderClass>(classId(sync.id, sync.spec));
  const status = targetStatusOf(record, state);
  // A sync delivers whatever it has read. So it holds the newest that it knows of, unless its cluster was in the way.
  const hasReadVault = !problem || faultOf(problem) !== "service";
  const newestOf = (name: string, held: string | undefined): string | undefined =>
    state?.wanted?.findLast((each) => sameText(each.name, name))?.version ?? (hasReadVault ? held : undefined);
  const named = providerClass ? objectsNamedBy(sync, providerClass) : [];
  const details = {
    state,
    status,
    resourceId: sync.id,
    name: sync.spec.properties.targetName,
    vault: providerClass?.spec.properties.keyvaultName,
    objects: measureObjects(state, { objects: named, newestOf }, status.state === "Current"),
  };
  const warnings = state?.restarts?.faults?.map(({ code, message }) => ({ code, message }));
  return [{ ...(await describeTarget(record, lookups, details)), warnings: warnings?.length ? warnings : undefined }];
}
