import { FleetsyncError } from "../../common/errors.ts";
import { resolveSource } from "../../delivery/secret/shape/sources.ts";
import { bindTemplates, objectsIn } from "../../delivery/secret/shape/templates.ts";
import type { SyncState } from "../../delivery/secret/state.ts";
import { isReady } from "../../delivery/secret/status.ts";
import type { ResourceRecord } from "../../engine/index.ts";
import { placeOf } from "../../framework/define.ts";
import { classId } from "../secret-syncs/plan.ts";
import { objectsOf, type ProviderClass } from "../secret-syncs/provider-classes.ts";
import type { SecretSync } from "../secret-syncs/schema.ts";
import type { InventoryObject, InventoryTarget } from "./items.ts";
import type { Lookups } from "./lookups.ts";
import { targetStatusOf, type TargetStatus } from "./target-status.ts";

interface TargetDetails extends Pick<InventoryTarget, "resourceId" | "name" | "vault"> {
  state: SyncState | undefined;
  status: TargetStatus;
  /** The names of the vault objects that it should hold. */
  wanted: () => string[];
}

/** What syncs and placements' deliveries have in common. */
export async function describeTarget(
  record: ResourceRecord,
  lookups: Lookups,
  { resourceId, name, vault, state, status, wanted }: TargetDetails,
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
    objects: inventoryObjectsOf(state, status.state === "Current" ? [] : wanted()),
    ...status,
    deliveredAt: state?.deliveredAt,
    verifiedAt: [state?.lastSuccessfulSyncTime, isReady(state) ? sweptAt : undefined].filter(Boolean).sort().at(-1),
  };
}

/** What is wanted and missing is listed too, so that a search for a secret finds the targets that failed to get it. */
export function inventoryObjectsOf(state: SyncState | undefined, wanted: readonly string[]): InventoryObject[] {
  const origins = state?.delivered?.origins ?? [];
  const delivered = new Map(
    origins.map(({ name, version, expiresOn }) => [name + version, { name, version, expiresOn }]),
  );
  const deliveredNames = new Set(origins.map(({ name }) => name.toLowerCase()));
  const missing = new Set(wanted.filter((name) => !deliveredNames.has(name.toLowerCase())));
  return [...delivered.values(), ...[...missing].map((name) => ({ name }))];
}

export async function describeSync(record: ResourceRecord, lookups: Lookups): Promise<InventoryTarget[]> {
  const sync = record as unknown as SecretSync;
  const providerClass = await lookups.get<ProviderClass>(classId(sync.id, sync.spec));
  const details = {
    state: sync.state,
    status: targetStatusOf(record, sync.state),
    resourceId: sync.id,
    name: sync.spec.properties.targetName,
    vault: providerClass?.spec.properties.keyvaultName,
    wanted: () => (providerClass ? wantedBy(sync, providerClass) : []),
  };
  return [await describeTarget(record, lookups, details)];
}

function wantedBy({ spec: { properties } }: SecretSync, providerClass: ProviderClass): string[] {
  try {
    const objects = objectsOf(providerClass);
    return [
      ...(properties.objectSecretMapping ?? []).map(({ sourcePath }) => resolveSource(sourcePath, objects).object),
      ...(bindTemplates(properties.templates, objects, "properties.templates") ?? []).flatMap(objectsIn),
    ].map(({ name }) => name);
  } catch (error) {
    // The sync does not fit its class, which its own state reports.
    if (error instanceof FleetsyncError) return [];
    throw error;
  }
}
