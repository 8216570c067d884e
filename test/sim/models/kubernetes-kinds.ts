import type { Json } from "./json.ts";

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  finalizers?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: Json[];
}

/** A stored object never changes: a write replaces it. So it may be kept without a copy, and must not be edited. */
export interface KubeObject extends Json {
  apiVersion: string;
  kind: Kind;
  metadata: ObjectMeta;
  /** A Secret's, in base64. */
  data?: Record<string, string>;
  spec?: any;
  status?: any;
}

const SOURCES = "source.toolkit.fluxcd.io/v1";

export const KINDS = {
  Namespace: { apiVersion: "v1", plural: "namespaces" },
  Secret: { apiVersion: "v1", plural: "secrets" },
  ServiceAccount: { apiVersion: "v1", plural: "serviceaccounts" },
  RoleBinding: { apiVersion: "rbac.authorization.k8s.io/v1", plural: "rolebindings" },
  Deployment: { apiVersion: "apps/v1", plural: "deployments" },
  StatefulSet: { apiVersion: "apps/v1", plural: "statefulsets" },
  DaemonSet: { apiVersion: "apps/v1", plural: "daemonsets" },
  GitRepository: { apiVersion: SOURCES, plural: "gitrepositories" },
  Bucket: { apiVersion: SOURCES, plural: "buckets" },
  OCIRepository: { apiVersion: SOURCES, plural: "ocirepositories" },
  Kustomization: { apiVersion: "kustomize.toolkit.fluxcd.io/v1", plural: "kustomizations" },
  HelmRelease: { apiVersion: "helm.toolkit.fluxcd.io/v2", plural: "helmreleases" },
} as const;

export type Kind = keyof typeof KINDS;
export type WorkloadKind = "Deployment" | "StatefulSet" | "DaemonSet";

export const ALL_KINDS = Object.keys(KINDS) as Kind[];

export const isWorkloadKind = (kind: Kind): kind is WorkloadKind => KINDS[kind].apiVersion === "apps/v1";
export const isSourceKind = (kind: Kind): boolean => KINDS[kind].apiVersion === SOURCES;
export const isFluxKind = (kind: Kind): boolean => KINDS[kind].apiVersion.includes(".fluxcd.io/");

/** None for the core group. */
export function groupOf(kind: Kind): string | undefined {
  const [group, version] = KINDS[kind].apiVersion.split("/");
  return version && group;
}

export function apiPath(kind: Kind): string {
  return `${groupOf(kind) ? "/apis" : "/api"}/${KINDS[kind].apiVersion}`;
}

/** Kubernetes keeps whole seconds. */
export function timestamp(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}
