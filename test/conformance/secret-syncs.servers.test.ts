import { inject } from "vitest";
import { addSite } from "../support/sites.ts";
import { VAULT } from "../support/world.ts";
import { describeConformance } from "./replay.ts";

const [east] = inject("clusters");

describeConformance({
  provider: "Microsoft.SecretSyncController",
  files: ["ews/resource-manager/Microsoft.SecretSyncController/preview/2024-08-21-preview/secretsynccontroller.json"],
  extraFields: ["properties.status.objects", "properties.status.lastVerifiedAt"],
  // The examples' syncs map paths that their class does not have.
  mayFail: true,
  async arrange({ world }) {
    const { locationId } = await addSite(world, east);
    return {
      adapt({ extendedLocation, properties }) {
        if (extendedLocation) extendedLocation.name = locationId;
        if (properties.keyvaultName) properties.keyvaultName = VAULT;
        for (const entry of properties.objectSecretMapping ?? []) entry.targetKey = entry.targetKey.replace("/", "-");
      },
    };
  },
});
