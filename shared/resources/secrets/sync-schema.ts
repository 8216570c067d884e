import { z } from "zod";
import type { Resource } from "../../engine/resource-type.ts";
import { extendedLocation } from "../clusters/custom-locations.ts";
import { adopt, deletionPolicy, dnsSubdomain } from "../fields.ts";
import { sourcePath, targetKey } from "./sources.ts";
import type { SyncState } from "./status.ts";

const MAX_MAPPINGS = 500;

const Mappings = z
  .array(z.unknown())
  .min(1)
  .max(MAX_MAPPINGS)
  .pipe(z.array(z.strictObject({ sourcePath, targetKey })))
  .superRefine((mappings, context) => {
    const keys = mappings.map((mapping) => mapping.targetKey);
    const repeat = keys.findIndex((key, index) => keys.indexOf(key) < index);
    if (repeat >= 0)
      context.addIssue({ code: "custom", path: [repeat, "targetKey"], message: "repeats an earlier one" });
  });

const Properties = z
  .strictObject({
    secretProviderClassName: dnsSubdomain.describe("A provider class in the same resource group."),
    serviceAccountName: dnsSubdomain.describe(
      "Whose token is exchanged, unless the class names the service's identity.",
    ),
    kubernetesSecretType: z.enum(["Opaque", "kubernetes.io/tls"]),
    objectSecretMapping: Mappings,
    forceSynchronization: z
      .string()
      .max(253)
      .regex(/^[A-Za-z0-9]/, "must start with a letter or a digit")
      .optional()
      .describe("Any change syncs again."),
    targetName: z.string().min(1).max(253).describe("The Secret's name. Default: the sync's."),
    adopt,
    deletionPolicy,
    partialSync: z.boolean().default(false).describe("Write the readable keys when others fail."),
  })
  .superRefine(({ kubernetesSecretType, objectSecretMapping }, context) => {
    if (kubernetesSecretType !== "kubernetes.io/tls") return;
    if (["tls.crt", "tls.key"].every((key) => objectSecretMapping.some((mapping) => mapping.targetKey === key))) return;
    const message = "must have the target keys tls.crt and tls.key for a kubernetes.io/tls Secret";
    context.addIssue({ code: "custom", path: ["objectSecretMapping"], message });
  });

export const SecretSyncSpec = z.strictObject({ extendedLocation, properties: Properties });
export type SecretSyncSpec = z.output<typeof SecretSyncSpec>;

export type SecretSync = Resource<SecretSyncSpec, SyncState>;
