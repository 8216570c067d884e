// Converters between each of Azure's api-versions of a Flux configuration and the stored model, which is the newest.

import { invalidField } from "../../common/errors.ts";
import { getPath, isObject, removePath, setPath, type JsonObject } from "../../common/json.ts";
import { inSteps, withoutFields, type VersionConverter } from "../../engine/index.ts";
import { inProperties } from "../../framework/fields.ts";

const PROVIDER = "properties.gitRepository.provider";

/** The first version's names for two read-only fields. */
export const FORMER_NAMES = {
  sourceSyncedCommitId: "lastSourceUpdatedCommitId",
  sourceUpdatedAt: "lastSourceUpdatedAt",
};

const without = (...fields: string[]): VersionConverter => withoutFields(inProperties(...fields));

const withoutGitHub: VersionConverter = {
  fromStored(body) {
    if (getPath(body, PROVIDER) === "GitHub") removePath(body, PROVIDER);
    return body;
  },
  toStored(body, stored) {
    const sent = getPath(body, PROVIDER);
    if (sent === "GitHub") throw invalidField(PROVIDER, "must be 'Generic' or 'Azure' in this api-version");
    if (sent === undefined && getPath(stored, PROVIDER) === "GitHub") setPath(body, PROVIDER, "GitHub");
    return body;
  },
};

const firstShapes: VersionConverter = {
  fromStored(body) {
    for (const [name, formerName] of Object.entries(FORMER_NAMES)) {
      const value = getPath(body, `properties.${name}`);
      if (value !== undefined) setPath(body, `properties.${formerName}`, value);
      removePath(body, `properties.${name}`);
    }
    return mapDependencies(body, (kustomizationName) => ({ kustomizationName }));
  },
  toStored: (body) =>
    mapDependencies(body, (entry, field) => {
      if (isObject(entry) && Object.keys(entry).join() === "kustomizationName") return entry.kustomizationName;
      throw invalidField(field, "must hold objects with only a kustomizationName in this api-version");
    }),
};

function mapDependencies(body: JsonObject, convert: (entry: unknown, field: string) => unknown): JsonObject {
  const kustomizations = getPath(body, "properties.kustomizations");
  for (const [key, kustomization] of Object.entries(isObject(kustomizations) ? kustomizations : {})) {
    if (!isObject(kustomization) || !Array.isArray(kustomization.dependsOn)) continue;
    const field = `properties.kustomizations.${key.slice(0, 100)}.dependsOn`;
    kustomization.dependsOn = kustomization.dependsOn.map((entry) => convert(entry, field));
  }
  return body;
}

const april2024 = withoutFields([PROVIDER]);
const may2023 = inSteps(april2024, without("ociRepository"));
const november2022 = inSteps(
  may2023,
  without("kustomizations.*.wait", "kustomizations.*.postBuild", "waitForReconciliation", "reconciliationWaitDuration"),
);
const march2022 = inSteps(november2022, without("azureBlob"));

export const FLUX_API_VERSIONS = {
  "2022-01-01-preview": inSteps(march2022, without("statusUpdatedAt", "kustomizations.*.name"), firstShapes),
  "2022-03-01": march2022,
  "2022-11-01": november2022,
  "2023-05-01": may2023,
  "2024-04-01-preview": april2024,
  "2024-11-01": withoutGitHub,
  "2025-04-01": null,
};
