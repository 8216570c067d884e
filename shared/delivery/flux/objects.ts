// Renders a configuration as Kubernetes objects: Secrets, a source, Kustomizations and, in namespace scope, the
// ServiceAccount as which Flux applies them (the "applier").

import type { JsonObject } from "../../common/json.ts";
import { SECRET_ENDINGS, secretsOf } from "./credentials.ts";
import { SOURCE_KINDS, type FluxPlan, type Kind, type DesiredObject, type FluxSite, type ObjectName } from "./plan.ts";
import type { Kustomization } from "./spec/fields.ts";
import type { FluxProperties } from "./spec/schema.ts";
import { gitUrl } from "./spec/source-schemas.ts";

type Inputs = Pick<FluxPlan, "name" | "properties" | "generated">;
type SecretRef = (ending: string, local?: string) => { name: string } | undefined;

const RBAC = "rbac.authorization.k8s.io";

/** Every object of a configuration, each after those that it needs. */
export function wantedObjects(plan: Inputs): DesiredObject[] {
  const { name, properties } = plan;
  const secrets = secretsOf(plan);
  const secretRef: SecretRef = (ending, local) => {
    if (local) return { name: local };
    return secrets.has(ending) ? { name: `${name}-${ending}` } : undefined;
  };
  const [sourceKind, source] = sourceSpec(properties, secretRef);
  const suspend = properties.suspend || undefined;
  const applier = properties.scope === "namespace" ? `${name}-applier` : undefined;
  const common = {
    sourceRef: { kind: sourceKind, name },
    suspend,
    // In cluster scope `serviceAccountName` is left alone. Removing it from an adopted Kustomization would let that
    // apply with the controller's own, wider rights.
    ...(applier && { serviceAccountName: applier, kubeConfig: undefined }),
  };
  return [
    ...[...secrets].map(([ending, data]) => secret(`${name}-${ending}`, data)),
    ...(applier ? applierObjects(applier, properties.namespace) : []),
    fluxObject(sourceKind, name, { ...source, suspend }),
    ...Object.entries(properties.kustomizations ?? {}).map(([key, kustomization]) =>
      fluxObject("Kustomization", `${name}-${key}`, { ...kustomizationSpec(name, kustomization), ...common }),
    ),
  ];
}

/** Whether the site's spec could ask for an object of this name. It needs no write-only field. */
export function mayBeWanted({ name: stem, kustomizations = [] }: FluxSite, { kind, name }: ObjectName): boolean {
  if (SOURCE_KINDS.includes(kind)) return name === stem;
  const endings = kind === "Kustomization" ? kustomizations : kind === "Secret" ? SECRET_ENDINGS : ["applier"];
  return endings.some((ending) => name === `${stem}-${ending}`);
}

/** The label has Flux apply again when a Secret that it substitutes from changes. */
function secret(name: string, data: Record<string, string>): DesiredObject {
  return { kind: "Secret", name, fields: { data }, labels: { "reconcile.fluxcd.io/watch": "Enabled" } };
}

/** A RoleBinding grants a ClusterRole's rights in its own namespace only. Flux sets up tenants the same way. */
function applierObjects(name: string, namespace: string): DesiredObject[] {
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: "cluster-admin" };
  return [
    { kind: "ServiceAccount", name, fields: {} },
    { kind: "RoleBinding", name, fields: { roleRef, subjects: [{ kind: "ServiceAccount", name, namespace }] } },
  ];
}

function fluxObject(kind: Kind, name: string, spec: JsonObject): DesiredObject {
  return { kind, name, fields: Object.fromEntries(Object.entries(spec).map(([key, value]) => [`spec.${key}`, value])) };
}

function sourceSpec(properties: FluxProperties, secretRef: SecretRef): [Kind, JsonObject] {
  const { gitRepository: git, bucket, azureBlob: blob, ociRepository: oci } = properties;
  const source = git ?? bucket ?? blob ?? oci;
  const common = { ...(source && timings(source)), secretRef: secretRef("auth", source?.localAuthRef) };
  if (git) {
    const ref = unlessEmpty(git.repositoryRef);
    return ["GitRepository", { ...common, url: gitUrl(git.url), ref, provider: git.provider?.toLowerCase() }];
  }
  if (bucket) {
    const { host, protocol } = new URL(bucket.url);
    // To Flux `insecure` means plain HTTP. Azure's default of true must not take TLS off an https:// address.
    const insecure = (bucket.insecure && protocol === "http:") || undefined;
    return ["Bucket", { ...common, provider: "generic", endpoint: host, bucketName: bucket.bucketName, insecure }];
  }
  if (blob) {
    const address = { endpoint: blob.url, bucketName: blob.containerName, insecure: undefined };
    return ["Bucket", { ...common, provider: "azure", ...address }];
  }
  return ["OCIRepository", { ...common, ...(oci && ociSpec(oci, secretRef)) }];
}

function ociSpec(oci: NonNullable<FluxProperties["ociRepository"]>, secretRef: SecretRef): JsonObject {
  const { url, verify, serviceAccountName } = oci;
  return {
    url,
    ref: unlessEmpty(oci.repositoryRef),
    layerSelector: unlessEmpty(oci.layerSelector),
    provider: oci.useWorkloadIdentity ? "azure" : "generic",
    insecure: oci.insecure || undefined,
    serviceAccountName,
    certSecretRef: secretRef("tls"),
    verify: verify && {
      provider: verify.provider,
      secretRef: secretRef("verify"),
      matchOIDCIdentity: unlessEmpty(verify.matchOidcIdentity),
    },
  };
}

function kustomizationSpec(configuration: string, kustomization: Kustomization): JsonObject {
  const { path, dependsOn, retryIntervalInSeconds, prune, force, wait, postBuild } = kustomization;
  return {
    ...timings(kustomization),
    retryInterval: retryIntervalInSeconds && `${retryIntervalInSeconds}s`,
    path: path || undefined,
    dependsOn: unlessEmpty([...new Set(dependsOn)].map((key) => ({ name: `${configuration}-${key}` }))),
    prune,
    force,
    wait,
    postBuild: unlessEmpty(postBuild),
  };
}

function timings(given: { syncIntervalInSeconds: number; timeoutInSeconds: number }): JsonObject {
  return { interval: `${given.syncIntervalInSeconds}s`, timeout: `${given.timeoutInSeconds}s` };
}

function unlessEmpty<Value extends object>(value: Value | undefined): Value | undefined {
  return Object.values(value ?? {}).some((member) => member !== undefined) ? value : undefined;
}
