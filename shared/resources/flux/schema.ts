import { z } from "zod";
import { adopt, dnsLabel, dnsSubdomain } from "../fields.ts";
import { durationMs } from "./duration.ts";
import { findFaults, SOURCE_BLOCKS } from "./rules.ts";
import { AzureBlob, base64, Bucket, GitRepository, OciRepository } from "./source-schemas.ts";
import { seconds, secretKey, timings } from "./source-schemas.ts";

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

const Fields = z.strictObject({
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
export type FluxProperties = z.output<typeof Fields>;

/** A configuration's `properties`, wherever they stand in a body. `checkObjectNames` adds what needs its name. */
export const FluxProperties = Fields.superRefine(
  (properties, context) => {
    for (const [field, message] of findFaults(properties)) {
      context.addIssue({ code: "custom", path: field.split("."), message });
    }
  },
  { when: ({ issues }) => issues.length === 0 },
);

export const fluxName = dnsLabel();

const BLOB_URL = ["azureBlob.url"];
const PRINCIPAL_GOES_TO = [...BLOB_URL, "azureBlob.servicePrincipal.tenantId"];

const WRITE_ONLY: Record<string, string[]> = {
  configurationProtectedSettings: [
    "gitRepository.url",
    "gitRepository.sshKnownHosts",
    "gitRepository.httpsCACert",
    "bucket.url",
    "bucket.insecure",
  ],
  "azureBlob.accountKey": BLOB_URL,
  "azureBlob.sasToken": BLOB_URL,
  "azureBlob.servicePrincipal.clientSecret": PRINCIPAL_GOES_TO,
  "azureBlob.servicePrincipal.clientCertificate": PRINCIPAL_GOES_TO,
  "azureBlob.servicePrincipal.clientCertificatePassword": PRINCIPAL_GOES_TO,
  "ociRepository.tlsConfig": ["ociRepository.url", "ociRepository.insecure", "ociRepository.tlsConfig.caCertificate"],
};

const ALTERNATIVES = [
  Object.values(SOURCE_BLOCKS),
  ["accountKey", "sasToken", "servicePrincipal", "managedIdentity", "localAuthRef"].map((way) => `azureBlob.${way}`),
  ["azureBlob.servicePrincipal.clientSecret", "azureBlob.servicePrincipal.clientCertificate"],
  ["azureBlob.servicePrincipal.clientSecret", "azureBlob.servicePrincipal.clientCertificatePassword"],
];

/** A resource type's `writeOnly` and `alternatives`, for a configuration's properties that stand at `root`. */
export function fluxFieldRules(root: string): { writeOnly: Record<string, string[]>; alternatives: string[][] } {
  const rooted = (paths: readonly string[]): string[] => paths.map((path) => `${root}.${path}`);
  return {
    writeOnly: Object.fromEntries(Object.entries(WRITE_ONLY).map(([path, to]) => [`${root}.${path}`, rooted(to)])),
    alternatives: ALTERNATIVES.map(rooted),
  };
}
