// The rules between a configuration's fields, such as which credentials suit which source.

import type { z } from "zod";
import { invalidField } from "../../../common/errors.ts";
import { getPath } from "../../../common/json.ts";
import type { Fields } from "./fields.ts";

/** A field, and the rest of a sentence about it. */
type Fault = [field: string, problem: string];

export const SOURCE_BLOCKS = {
  GitRepository: "gitRepository",
  Bucket: "bucket",
  AzureBlob: "azureBlob",
  OCIRepository: "ociRepository",
} as const;

export const GITHUB_APP_SETTINGS = ["githubAppID", "githubAppInstallationID", "githubAppPrivateKey"];
/** The protected settings that are a source's credentials. */
export const CREDENTIAL_SETTINGS = ["sshPrivateKey", "httpsKey", "bucketSecretKey", ...GITHUB_APP_SETTINGS];

const setting = (key: string): string => `configurationProtectedSettings.${key}`;
const SSH_FIELDS = [setting("sshPrivateKey"), "gitRepository.sshKnownHosts"];
const BASIC_FIELDS = ["gitRepository.httpsUser", setting("httpsKey")];
const APP_FIELDS = GITHUB_APP_SETTINGS.map(setting);
const HTTPS_FIELDS = [...BASIC_FIELDS, ...APP_FIELDS, "gitRepository.httpsCACert"];
const BUCKET_FIELDS = ["bucket.accessKey", setting("bucketSecretKey")];

type FluxProperties = z.output<typeof Fields>;

export function usesSsh({ gitRepository }: FluxProperties): boolean {
  return !!gitRepository && !/^https?:/.test(gitRepository.url);
}

/** What is wrong between fields that are each well formed. */
export function findFaults(properties: FluxProperties): Fault[] {
  const mismatches = sourceFaults(properties);
  return [...(mismatches.length > 0 ? mismatches : credentialFaults(properties)), ...dependencyFaults(properties)];
}

/** Flux puts a Kustomization's name in a label, which holds 63 characters. */
export function checkObjectNames(name: string, { kustomizations = {} }: FluxProperties, root: string): void {
  const tooLong = Object.keys(kustomizations).find((key) => name.length + key.length > 62);
  if (!tooLong) return;
  const problem = "has too long a name: with the configuration's it may have 62 characters";
  throw invalidField(`${root}.kustomizations.${tooLong}`, problem);
}

function sourceFaults(properties: FluxProperties): Fault[] {
  const { sourceKind } = properties;
  return Object.entries(SOURCE_BLOCKS).flatMap(([kind, block]): Fault[] => {
    if (kind === sourceKind) return properties[block] ? [] : [[block, `is required, as sourceKind is ${sourceKind}`]];
    return properties[block] ? [[block, `does not match sourceKind, which is ${sourceKind}`]] : [];
  });
}

function credentialFaults(properties: FluxProperties): Fault[] {
  const { sourceKind, gitRepository: git, bucket, azureBlob: blob, ociRepository: oci } = properties;
  const faults: Fault[] = [];
  const given = (fields: string[]): string[] => fields.filter((field) => getPath(properties, field));
  const refuse = (fields: string[], problem: string): void => {
    for (const field of given(fields)) faults.push([field, problem]);
  };
  const needs = (fields: string[], needed: string[]): void => {
    const [present] = given(fields);
    for (const field of needed)
      if (present && !getPath(properties, field)) faults.push([field, `is required with ${present}`]);
  };
  const oneOf = (...ways: string[][]): void => {
    const [first, ...others] = ways.flatMap((fields) => given(fields).slice(0, 1));
    refuse(others, `cannot be set together with ${first}`);
  };

  if (!git) refuse([...SSH_FIELDS, ...HTTPS_FIELDS], `does not suit a source of the kind ${sourceKind}`);
  if (!bucket) refuse(BUCKET_FIELDS, `does not suit a source of the kind ${sourceKind}`);
  if (git) {
    const provider = git.provider ?? "Generic";
    if (usesSsh(properties)) {
      refuse(
        [...HTTPS_FIELDS, ...(provider === "Generic" ? [] : ["gitRepository.provider"])],
        "does not suit an SSH URL",
      );
    } else {
      refuse(SSH_FIELDS, "does not suit an HTTP or HTTPS URL");
      if (provider !== "Generic") refuse(BASIC_FIELDS, `does not suit the provider ${provider}`);
      else needs(BASIC_FIELDS, BASIC_FIELDS);
      if (provider !== "GitHub") refuse(APP_FIELDS, "needs gitRepository.provider to be GitHub");
      else if (!git.localAuthRef) needs(["gitRepository.provider"], APP_FIELDS);
    }
    oneOf(["gitRepository.localAuthRef"], [...SSH_FIELDS, ...HTTPS_FIELDS]);
  }
  if (bucket) {
    // An access key alone is let through, as it is in Azure.
    needs([setting("bucketSecretKey")], ["bucket.accessKey"]);
    oneOf(["bucket.localAuthRef"], BUCKET_FIELDS);
  }
  if (blob) {
    const ways = ["localAuthRef", "servicePrincipal", "managedIdentity", "accountKey", "sasToken"];
    oneOf(...ways.map((way) => [`azureBlob.${way}`]));
    const principal = blob.servicePrincipal;
    if (principal && !principal.clientSecret === !principal.clientCertificate) {
      faults.push(["azureBlob.servicePrincipal", "must have either clientSecret or clientCertificate"]);
    }
    needs(["azureBlob.servicePrincipal.clientCertificatePassword"], ["azureBlob.servicePrincipal.clientCertificate"]);
  }
  if (oci) {
    const pair = ["ociRepository.tlsConfig.clientCertificate", "ociRepository.tlsConfig.privateKey"];
    needs(pair, pair);
    oneOf(["ociRepository.localAuthRef"], ["ociRepository.useWorkloadIdentity"]);
    oneOf(["ociRepository.insecure"], [...pair, "ociRepository.tlsConfig.caCertificate"]);
  }
  return faults;
}

function dependencyFaults({ kustomizations = {} }: FluxProperties): Fault[] {
  const graph = new Map(Object.entries(kustomizations).map(([key, { dependsOn = [] }]) => [key, dependsOn]));
  const unknown = [...graph].flatMap(([key, dependsOn]) =>
    dependsOn
      .filter((name) => !graph.has(name))
      .map((name): Fault => [`kustomizations.${key}.dependsOn`, `names '${name}', which is not a kustomization here`]),
  );
  const cycle = findCycle(graph);
  return cycle
    ? [...unknown, [`kustomizations.${cycle[0]}.dependsOn`, `makes a cycle: ${cycle.join(" -> ")}`]]
    : unknown;
}

/** A path that ends where it began, if the graph has one. */
export function findCycle(graph: ReadonlyMap<string, readonly string[]>): string[] | undefined {
  const cleared = new Set<string>();
  const firstCycle = (nodes: Iterable<string>, path: string[]): string[] | undefined => {
    for (const node of nodes) {
      if (path.includes(node)) return [...path.slice(path.indexOf(node)), node];
      const cycle = cleared.has(node) ? undefined : firstCycle(graph.get(node) ?? [], [...path, node]);
      if (cycle) return cycle;
      cleared.add(node);
    }
    return undefined;
  };
  return firstCycle(graph.keys(), []);
}
