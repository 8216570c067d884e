import { promptingProbes } from "../../clusters/connectivity.ts";
import { registrationId } from "../../clusters/hosts.ts";
import type { SpecOrder } from "../../clusters/ownership/spec-order.ts";
import { asFleetsyncError } from "../../common/errors.ts";
import { validate } from "../../common/validate.ts";
import { detectSecretDrift } from "../../delivery/secret/drift.ts";
import { rulesOf } from "../../delivery/secret/objects/platforms.ts";
import { reconcileSecret } from "../../delivery/secret/reconcile.ts";
import { removeSecret } from "../../delivery/secret/remove.ts";
import { secretAdditions } from "../../delivery/secret/shape/schema.ts";
import type { SyncState } from "../../delivery/secret/state/state.ts";
import { presentStatus } from "../../delivery/secret/status.ts";
import { isUnnotedLeftover } from "../../delivery/secret/state/leftovers.ts";
import { whatIfDelivered } from "../../delivery/secret/what-if.ts";
import type { Outcome } from "../../engine/index.ts";
import { defineResourceType, placeOf, type ResourceContext, type ResourcePass } from "../../framework/define.ts";
import { dnsSubdomain, inProperties } from "../../framework/fields.ts";
import { locationReference, placeOfLocation } from "../clusters/custom-locations.ts";
import { checkTemplateNames, classId, planSync, removalOrderOf } from "./plan.ts";
import { SECRET_SYNC_VERSIONS } from "./provider-classes.ts";
import { SecretSyncSpec, type SecretSync } from "./schema.ts";

export const secretSyncs = defineResourceType({
  type: "Microsoft.SecretSyncController/secretSyncs",
  schema: SecretSyncSpec,
  api: {
    versions: SECRET_SYNC_VERSIONS,
    tracked: true,
    name: dnsSubdomain,
    whatIf: async (draft, context) => whatIfDelivered(await planSync(draft, context), draft.state, context),
    present: async (sync, context) => ({
      status: presentStatus(sync.state, await context.store.verifiedAt(sync), context.runtime.nowMs()),
    }),
  },
  fields: {
    defaults: ({ name }) => ({ "properties.targetName": name }),
    readOnly: ["properties.status"],
    createOnly: ["extendedLocation.name", ...inProperties("kubernetesSecretType", "targetName")],
    additions: inProperties(
      "targetName",
      "find",
      ...(Object.keys(secretAdditions) as (keyof typeof secretAdditions)[]),
    ),
    itemAdditions: [{ list: "properties.objectSecretMapping", by: ["targetKey", "sourcePath"], field: "property" }],
  },
  admission: {
    references: (spec, { id }) => [
      locationReference(spec.extendedLocation),
      { id: classId(id, spec), field: "properties.secretProviderClassName", optional: true },
    ],
    async check(sync, context) {
      await checkTarget(sync, context);
      await checkTemplateNames(sync, context);
    },
    place: ({ spec }, context) => placeOfLocation(spec.extendedLocation, context),
  },
  controller: {
    reconcile: promptingProbes(reconcileSync),
    remove: removeSync,
    keepsTombstone: (sync, context) => isUnnotedLeftover(sync, context),
    detectDrift: (syncs, context) =>
      detectSecretDrift(syncs, context, { nameOf: (sync) => sync.spec.properties.targetName, plan: planSync }),
  },
});

async function checkTarget({ spec }: SecretSync, context: ResourceContext): Promise<void> {
  const { lane } = await placeOfLocation(spec.extendedLocation, context);
  validate(rulesOf(lane).targetName, spec.properties.targetName, "properties.targetName");
}

async function reconcileSync(sync: SecretSync, pass: ResourcePass<SyncState>): Promise<Outcome<SyncState>> {
  await pass.watch([classId(sync.id, sync.spec), registrationId(placeOf(sync).lane)]);
  const plan = await planSync(sync, pass).catch(asFleetsyncError);
  if (plan instanceof Error) return reconcileSecret(sync, pass, () => Promise.reject(plan));
  const { order, target } = plan;
  const outcome = await reconcileSecret({ ...sync, state: withOrder(sync.state, order) }, pass, async () => {
    order.checkNotOutdated(target.description);
    return plan;
  });
  return { ...outcome, state: withOrder(outcome.state, order) };
}

async function removeSync(sync: SecretSync, pass: ResourcePass<SyncState>): Promise<Outcome<SyncState>> {
  const { targetName, deletionPolicy } = sync.spec.properties;
  const order = await removalOrderOf(sync, pass);
  try {
    return await removeSecret(sync, pass, { name: targetName, retain: deletionPolicy === "Retain", order });
  } catch (error) {
    return { kind: "failed", error: asFleetsyncError(error), state: withOrder(sync.state, order) };
  }
}

function withOrder(state: SyncState | undefined, order: SpecOrder): SyncState | undefined {
  return state && { ...state, specOrder: order.state };
}
