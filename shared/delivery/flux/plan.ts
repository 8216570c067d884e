import type { Owner } from "../../clusters/ownership/marks.ts";
import type { WriteOrder } from "../../clusters/ownership/order.ts";
import type { JsonObject } from "../../common/json.ts";
import type { ObjectMeta } from "../../providers/kubernetes/api.ts";
import type { FluxProperties } from "./spec/schema.ts";

/**
 * Where one configuration's objects are, and who owns them. It needs no write-only field, so it can be made from a
 * tombstone too.
 */
export interface FluxSite {
  owner: Owner;
  clusterId: string;
  namespace: string;
  scope: FluxProperties["scope"];
  /** The source's name, and the stem of every other object's. */
  name: string;
  /** The keys of its kustomizations, where they are known. */
  kustomizations?: readonly string[];
}

/** One configuration on one cluster, whatever resource asks for it. */
export interface FluxPlan {
  owner: Owner;
  clusterId: string;
  /** The source's name, and the stem of every other object's. */
  name: string;
  /** The owner's generation. State records it, so that an old "Compliant" is never taken for a new one. */
  generation: number;
  order: WriteOrder;
  /** With the write-only fields. */
  properties: FluxProperties;
  /** From `generateFluxSecrets`. */
  generated: Readonly<Record<string, string>>;
}

export function siteOf(plan: Pick<FluxPlan, "owner" | "clusterId" | "name" | "properties">): FluxSite {
  const { owner, clusterId, name, properties } = plan;
  const { namespace, scope, kustomizations = {} } = properties;
  return { owner, clusterId, namespace, scope, name, kustomizations: Object.keys(kustomizations) };
}

const SOURCES = "source.toolkit.fluxcd.io/v1";

export const KINDS = {
  Secret: { apiVersion: "v1", plural: "secrets" },
  ServiceAccount: { apiVersion: "v1", plural: "serviceaccounts" },
  RoleBinding: { apiVersion: "rbac.authorization.k8s.io/v1", plural: "rolebindings" },
  GitRepository: { apiVersion: SOURCES, plural: "gitrepositories" },
  Bucket: { apiVersion: SOURCES, plural: "buckets" },
  OCIRepository: { apiVersion: SOURCES, plural: "ocirepositories" },
  Kustomization: { apiVersion: "kustomize.toolkit.fluxcd.io/v1", plural: "kustomizations" },
  HelmRelease: { apiVersion: "helm.toolkit.fluxcd.io/v2", plural: "helmreleases" },
} as const;
export type Kind = keyof typeof KINDS;

export const SOURCE_KINDS: readonly Kind[] = ["GitRepository", "Bucket", "OCIRepository"];
export const APPLIER_KINDS: readonly Kind[] = ["ServiceAccount", "RoleBinding"];

export function isFluxKind(kind: Kind): boolean {
  return KINDS[kind].apiVersion.includes(".fluxcd.io/");
}

export interface ObjectName {
  kind: Kind;
  name: string;
}

export function keyOf({ kind, name }: ObjectName): string {
  return `${kind}/${name}`;
}

/** An object that this owner made or adopted. */
export interface DeliveredObject extends ObjectName {
  uid: string;
  /** As in its mark. Absent while the object is as a release that signed no marks left it. */
  claimedAtMs?: number;
  /**
   * For kinds that are listed by metadata alone, such as Secrets: the `resourceVersion` that we last saw, and a keyed
   * hash of the fields that it had. While both still match, the object need not be read.
   */
  held?: { version: string; digest: string };
}

/** What fleetsync wants an object to be. */
export interface DesiredObject extends ObjectName {
  /** By dotted path. Each is fleetsync's as a whole, and `undefined` removes it. Other fields are left alone. */
  fields: JsonObject;
  labels?: Record<string, string>;
}

export interface FluxCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

/** An object as the cluster has it. Only Flux's own kinds are listed with more than their metadata. */
export interface LiveObject extends ObjectName {
  metadata: ObjectMeta;
  data?: Record<string, string>;
  spec?: {
    suspend?: boolean;
    dependsOn?: { name: string }[];
    chartRef?: { name: string; namespace?: string };
  };
  status?: {
    observedGeneration?: number;
    conditions?: FluxCondition[];
    artifact?: { revision?: string; lastUpdateTime?: string };
    lastAppliedRevision?: string;
    lastAttemptedRevision?: string;
    helmChart?: string;
    history?: { version?: number }[];
    failures?: number;
    installFailures?: number;
    upgradeFailures?: number;
  };
}
