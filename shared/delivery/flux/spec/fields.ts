import { z } from "zod";
import { adopt, dnsLabel, dnsSubdomain } from "../../../framework/fields.ts";
import { durationMs } from "./duration.ts";
import {
  AzureBlob,
  base64,
  Bucket,
  GitRepository,
  OciRepository,
  seconds,
  secretKey,
  timings,
} from "./source-schemas.ts";

const MAX_KUSTOMIZATIONS = 100;

const variableName = z.string().regex(/^[A-Za-z_]\w{0,252}$/, "must be letters, digits and _, with no digit first");

const Kustomization = z.strictObject({
  path: z.string().max(2000).default(""),
  dependsOn: z.array(z.string().max(63)).max(MAX_KUSTOMIZATIONS).optional(),
  ...timings,
  retryIntervalInSeconds: seconds.optional(),
  prune: z.boolean().default(false),
  force: z.boolean().default(false),
  wait: z.boolean().default(true),
  postBuild: z
    .strictObject({
      substitute: z.record(variableName, z.string()).optional(),
      substituteFrom: z
        .array(
          z.strictObject({
            kind: z.enum(["ConfigMap", "Secret"]),
            name: dnsSubdomain,
            optional: z.boolean().default(false),
          }),
        )
        .max(100)
        .optional(),
    })
    .optional(),
});

export type Kustomization = z.output<typeof Kustomization>;

export const Fields = z.strictObject({
  scope: z.enum(["cluster", "namespace"]).default("cluster"),
  namespace: dnsLabel().default("default"),
  sourceKind: z.enum(["GitRepository", "Bucket", "AzureBlob", "OCIRepository"]).default("GitRepository"),
  suspend: z.boolean().default(false),
  gitRepository: GitRepository.optional(),
  bucket: Bucket.optional(),
  azureBlob: AzureBlob.optional(),
  ociRepository: OciRepository.optional(),
  kustomizations: z
    .record(dnsLabel(), Kustomization)
    .refine((all) => Object.keys(all).length <= MAX_KUSTOMIZATIONS, `must have at most ${MAX_KUSTOMIZATIONS} entries`)
    .optional(),
  configurationProtectedSettings: z.record(secretKey, base64).optional().describe("Write-only."),
  waitForReconciliation: z.boolean().default(false),
  reconciliationWaitDuration: z
    .string()
    .refine((text) => durationMs(text) !== undefined, "must be an ISO 8601 duration of up to 7 days, such as PT30M")
    .optional(),
  adopt,
});
