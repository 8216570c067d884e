import { z } from "zod";
import type { FieldPath } from "../../../engine/index.ts";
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

type Path = FieldPath<FluxProperties>;

const BLOB_URL: Path[] = ["azureBlob.url"];
const PRINCIPAL_GOES_TO: Path[] = [...BLOB_URL, "azureBlob.servicePrincipal.tenantId"];

const WRITE_ONLY: { [Field in Path]?: Path[] } = {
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

const ALTERNATIVES: Path[][] = [
  Object.values(SOURCE_BLOCKS),
  (["accountKey", "sasToken", "servicePrincipal", "managedIdentity", "localAuthRef"] as const).map(
    (way) => `azureBlob.${way}` as const,
  ),
  ["azureBlob.servicePrincipal.clientSecret", "azureBlob.servicePrincipal.clientCertificate"],
  ["azureBlob.servicePrincipal.clientSecret", "azureBlob.servicePrincipal.clientCertificatePassword"],
];

/** A resource type's `writeOnly` and `alternatives`, for a configuration's properties that stand at `root`. */
export function fluxFieldRules<Root extends string>(
  root: Root,
): { writeOnly: Record<string, `${Root}.${Path}`[]>; alternatives: `${Root}.${Path}`[][] } {
  const rooted = (paths: readonly Path[] = []): `${Root}.${Path}`[] => paths.map((path) => `${root}.${path}` as const);
  return {
    writeOnly: Object.fromEntries(Object.entries(WRITE_ONLY).map(([path, to]) => [`${root}.${path}`, rooted(to)])),
    alternatives: ALTERNATIVES.map(rooted),
  };
}
