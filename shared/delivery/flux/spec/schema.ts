import { z } from "zod";
import { dnsLabel } from "../../../framework/fields.ts";
import { Fields } from "./fields.ts";
import { findFaults, SOURCE_BLOCKS } from "./rules.ts";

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
