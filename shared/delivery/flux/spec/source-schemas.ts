import { z } from "zod";
import { decodeBase64 } from "../../../common/decode.ts";
import { dnsSubdomain } from "../../../framework/fields.ts";

const A_YEAR_IN_SECONDS = 365 * 86_400;

export const seconds = z.int().min(1).max(A_YEAR_IN_SECONDS);
export const timings = { timeoutInSeconds: seconds.default(600), syncIntervalInSeconds: seconds.default(600) };

export const base64 = z.string().refine((text) => decodeBase64(text) !== undefined, "must be base64");
export const secretKey = z
  .string()
  .regex(/^(?!\.$|\.\.)[-.\w]{1,253}$/, "must be 1 to 253 letters, digits and - _ . as a Secret's keys are");

/** Clients write "" for a field that is not set. */
function unlessEmpty<Schema extends z.ZodType<string>>(schema: Schema): z.ZodType<string | undefined> {
  return z.preprocess((value) => (value === "" ? undefined : value), schema.optional());
}

const line = z
  .string()
  .max(2000)
  .regex(/^\P{Cc}*$/u, "must not hold control characters");
const text = unlessEmpty(line);
const secretText = unlessEmpty(z.string());
const encoded = unlessEmpty(base64);
const localAuthRef = unlessEmpty(dnsSubdomain).describe("A Secret in the namespace, used in place of credentials.");

/** Flux takes only the URL form of `git@host:path`. */
export function gitUrl(url: string): string {
  return url.replace(/^([\w.-]+@[\w.-]+):\/?/, "ssh://$1/");
}

/** A URL is stored and shown, so it must not be a way of passing a credential. */
function address(starts: string, form: RegExp, normalize = (url: string): string => url): z.ZodString {
  return line
    .refine((url) => form.test(url) && !/\s/.test(url) && !!URL.parse(normalize(url))?.hostname, {
      error: `must be a URL that starts with ${starts}`,
      abort: true,
    })
    .refine((url) => !URL.parse(normalize(url))?.password, "must not hold a password")
    .refine((url) => !/[?#]/.test(url), "must not have a query or a fragment");
}

/** Git hosts take a token as the user name. Azure DevOps's clone URLs only repeat the organization there. */
function hasHttpUser(url: string): boolean {
  const { protocol = "", username, password, hostname, pathname = "" } = URL.parse(url) ?? {};
  // A URL with a password is refused by another rule, with a better message.
  if (!protocol.startsWith("http") || !username || password) return false;
  return hostname !== "dev.azure.com" || username.toLowerCase() !== pathname.split("/")[1]?.toLowerCase();
}

const webAddress = address("https:// or http://", /^https?:\/\/[^@]+$/);

export const GitRepository = z.strictObject({
  url: address("https://, http://, ssh:// or git@", /^(https?:\/\/|ssh:\/\/|[\w.-]+@[\w.-]+:)/, gitUrl).refine(
    (url) => !hasHttpUser(url),
    "must not hold a user name or a token: use httpsUser and configurationProtectedSettings.httpsKey",
  ),
  ...timings,
  repositoryRef: z.strictObject({ branch: text, tag: text, semver: text, commit: text }).partial().optional(),
  sshKnownHosts: encoded.optional(),
  httpsUser: text.optional(),
  httpsCACert: encoded.optional(),
  localAuthRef: localAuthRef.optional(),
  provider: z.enum(["Generic", "Azure", "GitHub"]).optional(),
});

export const Bucket = z.strictObject({
  url: webAddress.refine((url) => URL.parse(url)?.pathname === "/", "must have no path: the bucket goes in bucketName"),
  bucketName: line.min(1),
  insecure: z.boolean().default(true),
  ...timings,
  accessKey: text.optional(),
  localAuthRef: localAuthRef.optional(),
});

export const AzureBlob = z.strictObject({
  url: webAddress,
  containerName: line.min(1),
  ...timings,
  servicePrincipal: z
    .strictObject({
      clientId: line.min(1),
      tenantId: line.min(1),
      clientSecret: secretText.optional(),
      clientCertificate: encoded.optional(),
      clientCertificatePassword: secretText.optional(),
      clientCertificateSendChain: z.boolean().default(false),
    })
    .optional(),
  accountKey: encoded.optional(),
  sasToken: secretText.optional(),
  managedIdentity: z.strictObject({ clientId: text.optional() }).optional(),
  localAuthRef: localAuthRef.optional(),
});

export const OciRepository = z.strictObject({
  url: address("oci://", /^oci:\/\/[^@]+$/),
  ...timings,
  repositoryRef: z
    .strictObject({
      tag: text,
      semver: text,
      digest: unlessEmpty(line.regex(/^sha\d+:[0-9a-f]+$/, "must have the form sha256:{hex}")),
    })
    .partial()
    .optional(),
  layerSelector: z
    .strictObject({ mediaType: text, operation: z.enum(["extract", "copy"]) })
    .partial()
    .optional(),
  verify: z
    .strictObject({
      provider: z.enum(["cosign", "notation"]).default("cosign"),
      verificationConfig: z.record(secretKey, z.string()).optional(),
      matchOidcIdentity: z
        .array(z.strictObject({ issuer: line, subject: line }))
        .max(100)
        .optional(),
    })
    .optional(),
  insecure: z.boolean().default(false),
  useWorkloadIdentity: z.boolean().default(false),
  serviceAccountName: unlessEmpty(dnsSubdomain).optional(),
  tlsConfig: z
    .strictObject({ clientCertificate: encoded, privateKey: encoded, caCertificate: encoded })
    .partial()
    .optional(),
  localAuthRef: localAuthRef.optional(),
});
