// Turns a configuration's credentials into the Secrets that Flux reads, and keeps them out of status messages.

import { decodeBase64 } from "../../common/decode.ts";
import type { FluxPlan } from "./plan.ts";
import { CREDENTIAL_SETTINGS, GITHUB_APP_SETTINGS } from "./spec/rules.ts";
import { sshPublicKey } from "./ssh-keys.ts";

type Inputs = Pick<FluxPlan, "properties" | "generated">;
type Values = Record<string, string | Buffer | undefined>;

/**
 * Shorter values are not redacted: they would match ordinary words in Flux's messages, and are too short to be secret.
 */
const SHORTEST_REDACTED = 4;

export const SECRET_ENDINGS = ["auth", "tls", "verify", "protected-parameters"] as const;

const decoded = (text: string | undefined): Buffer | undefined => (text ? decodeBase64(text) : undefined);

/** The Secrets that a configuration needs, by the ending of their names, under the keys that Flux reads. */
export function secretsOf(inputs: Inputs): Map<string, Record<string, string>> {
  const { configurationProtectedSettings: settings = {}, ociRepository } = inputs.properties;
  const { tlsConfig, verify } = ociRepository ?? {};
  const parameters = Object.entries(settings).filter(([key]) => !CREDENTIAL_SETTINGS.includes(key));
  const trusted = Object.entries(verify?.verificationConfig ?? {});
  const secrets: Record<(typeof SECRET_ENDINGS)[number], Values> = {
    auth: sourceCredentials(inputs),
    tls: {
      "tls.crt": decoded(tlsConfig?.clientCertificate),
      "tls.key": decoded(tlsConfig?.privateKey),
      "ca.crt": decoded(tlsConfig?.caCertificate),
    },
    // PEM and JSON are never valid base64, so both forms can be taken.
    verify: Object.fromEntries(trusted.map(([key, text]) => [key, decoded(text) ?? text])),
    "protected-parameters": Object.fromEntries(parameters.map(([key, text]) => [key, decodeBase64(text)])),
  };
  const encoded = Object.entries(secrets).map(([ending, values]) => [ending, encode(values)] as const);
  return new Map(encoded.filter(([, data]) => Object.keys(data).length > 0));
}

function encode(values: Values): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, value]) => (value ? [[key, Buffer.from(value).toString("base64")]] : [])),
  );
}

function sourceCredentials(inputs: Inputs): Values {
  const { gitRepository: git, bucket, azureBlob: blob, configurationProtectedSettings: settings } = inputs.properties;
  const principal = blob?.servicePrincipal;
  return {
    identity: sshPrivateKey(inputs),
    known_hosts: decoded(git?.sshKnownHosts),
    username: git?.httpsUser,
    password: decoded(settings?.httpsKey),
    "ca.crt": decoded(git?.httpsCACert),
    ...Object.fromEntries(GITHUB_APP_SETTINGS.map((key) => [key, decoded(settings?.[key])])),
    accesskey: bucket?.accessKey,
    secretkey: decoded(settings?.bucketSecretKey),
    accountKey: blob?.accountKey,
    sasKey: blob?.sasToken,
    clientId: principal?.clientId ?? blob?.managedIdentity?.clientId,
    tenantId: principal?.tenantId,
    clientSecret: principal?.clientSecret,
    clientCertificate: decoded(principal?.clientCertificate),
    clientCertificatePassword: principal?.clientCertificatePassword,
    clientCertificateSendChain: principal?.clientCertificateSendChain ? "true" : undefined,
  };
}

function sshPrivateKey({ properties, generated }: Inputs): string | undefined {
  return decoded(properties.configurationProtectedSettings?.sshPrivateKey)?.toString() ?? generated.sshPrivateKey;
}

export function repositoryPublicKey(inputs: Inputs): string | undefined {
  const privateKey = sshPrivateKey(inputs);
  return privateKey && sshPublicKey(privateKey);
}

/** Flux's messages quote URLs, servers' answers and substituted manifests, so they may hold a protected value. */
export function redactor({ properties, generated }: Inputs): (text: string) => string {
  const { configurationProtectedSettings: settings = {}, azureBlob: blob, ociRepository: oci } = properties;
  const { clientSecret, clientCertificate, clientCertificatePassword } = blob?.servicePrincipal ?? {};
  const values = [
    ...[...Object.values(settings), clientCertificate, oci?.tlsConfig?.privateKey].map((text) =>
      decoded(text)?.toString(),
    ),
    ...[blob?.accountKey, blob?.sasToken, new URLSearchParams(blob?.sasToken).get("sig")],
    ...[clientSecret, clientCertificatePassword, ...Object.values(generated)],
  ];
  const forms = values
    .flatMap((value) => (value ? spellings(Buffer.from(value)) : []))
    .filter((form) => form.length >= SHORTEST_REDACTED)
    .sort((a, b) => b.length - a.length);
  return (text) => forms.reduce((rest, form) => rest.replaceAll(form, "[redacted]"), text);
}

function spellings(value: Buffer): string[] {
  const lines = value.toString().split("\n");
  const quoted = (line: string): string[] => [line, encodeURIComponent(line), JSON.stringify(line).slice(1, -1)];
  return [...new Set([value.toString("base64"), ...lines.flatMap((line) => quoted(line.trim()))])];
}
