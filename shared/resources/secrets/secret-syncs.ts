import { validate } from "../../common/validate.ts";
import type { Outcome } from "../../engine/resource-type.ts";
import { locationReference, placeOfLocation } from "../clusters/custom-locations.ts";
import { registrationId } from "../clusters/hosts.ts";
import { defineResourceType, type ResourceContext, type ResourcePass } from "../define.ts";
import { dnsSubdomain, inProperties } from "../fields.ts";
import { rulesOf } from "./platforms.ts";
import { SECRET_SYNC_VERSIONS } from "./provider-classes.ts";
import { reconcileSecret, removeSecret } from "./reconcile.ts";
import { secretAdditions } from "./shaping-schema.ts";
import { presentStatus, type SyncState } from "./status.ts";
import { surveySecrets } from "./survey.ts";
import { checkTemplateNames, classId, placeOf, planSync } from "./sync-plan.ts";
import { SecretSyncSpec, type SecretSync } from "./sync-schema.ts";
import { whatIfDelivered } from "./what-if.ts";

export const secretSyncs = defineResourceType({
  type: "Microsoft.SecretSyncController/secretSyncs",
  apiVersions: SECRET_SYNC_VERSIONS,
  tracked: true,
  name: dnsSubdomain,
  schema: SecretSyncSpec,
  defaults: ({ name }) => ({ "properties.targetName": name }),
  readOnly: ["properties.status"],
  createOnly: ["extendedLocation.name", ...inProperties("kubernetesSecretType", "targetName")],
  additions: inProperties("targetName", "find", ...Object.keys(secretAdditions)),
  itemAdditions: [{ list: "properties.objectSecretMapping", by: ["targetKey", "sourcePath"], field: "property" }],
  references: (spec, { id }) => [
    locationReference(spec.extendedLocation),
    { id: classId(id, spec), field: "properties.secretProviderClassName", optional: true },
  ],
  async admit(sync, context) {
    await checkTarget(sync, context);
    await checkTemplateNames(sync, context);
  },
  place: ({ spec }, context) => placeOfLocation(spec.extendedLocation, context),
  reconcile: reconcileSync,
  remove(sync, pass) {
    const { targetName, deletionPolicy } = sync.spec.properties;
    return removeSecret(sync, pass, { name: targetName, retain: deletionPolicy === "Retain" });
  },
  survey: (syncs, context) =>
    surveySecrets(syncs, context, { nameOf: (sync) => sync.spec.properties.targetName, plan: planSync }),
  whatIf: async (draft, context) => whatIfDelivered(await planSync(draft, context), draft.state, context),
  present: async (sync, context) => ({ status: presentStatus(sync.state, await context.verifiedAt(sync), Date.now()) }),
});

async function checkTarget({ spec }: SecretSync, context: ResourceContext): Promise<void> {
  const { lane } = await placeOfLocation(spec.extendedLocation, context);
  validate(rulesOf(lane).targetName, spec.properties.targetName, "properties.targetName");
}

async function reconcileSync(sync: SecretSync, pass: ResourcePass<SyncState>): Promise<Outcome<SyncState>> {
  await pass.watch([classId(sync.id, sync.spec), registrationId(placeOf(sync).lane)]);
  return reconcileSecret(sync, pass, () => planSync(sync, pass));
}
