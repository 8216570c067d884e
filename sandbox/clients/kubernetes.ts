import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, request } from "undici";
import { stringify } from "yaml";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { createClientCertificate, type ClientIdentity, type KeyPair } from "../system/tls.ts";

/** A running API server, as plain data that can be handed to another process. */
export interface Cluster {
  name: string;
  url: string;
  /** PEM of the CA that signed the server's certificate. */
  ca: string;
  /** A member of `system:masters`. */
  adminToken: string;
  /** The `iss` of its service account tokens. */
  issuer: string;
  /** The CA whose client certificates it accepts. */
  clientAuthority: KeyPair;
}

export interface KubeReply<Body = unknown> {
  status: number;
  /** Parsed if it is JSON, else text. */
  body: Body;
}

export interface ObjectMetadata {
  name: string;
  namespace: string;
  uid: string;
  resourceVersion: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string }[];
  managedFields?: { manager: string; operation: string }[];
}

export interface KubeSecret<Value = Buffer> {
  metadata: ObjectMetadata;
  type: string;
  immutable?: boolean;
  data: Record<string, Value>;
}

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

export interface ServiceAccountSpec {
  namespace: string;
  name: string;
  rules: PolicyRule[];
  /** Grants the rules in every namespace. */
  clusterWide?: boolean;
}

const RBAC = "rbac.authorization.k8s.io";
const agentsByCa = new Map<string, Agent>();

function agentFor({ ca }: Cluster): Agent {
  const agent = agentsByCa.get(ca) ?? new Agent({ connect: { ca }, connections: 16, headersTimeout: 60_000 });
  agentsByCa.set(ca, agent);
  return agent;
}

/** One request as the administrator. A string body is sent as it is. PATCH is a merge patch unless told otherwise. */
export async function kubeRequest<Body = unknown>(
  cluster: Cluster,
  method: string,
  path: string,
  body?: unknown,
  contentType: string = method === "PATCH" ? "application/merge-patch+json" : "application/json",
): Promise<KubeReply<Body>> {
  const response = await request(cluster.url + path, {
    method,
    dispatcher: agentFor(cluster),
    headers: { authorization: `Bearer ${cluster.adminToken}`, "content-type": contentType, "user-agent": "sandbox" },
    body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
  });
  const isJson = String(response.headers["content-type"]).includes("json");
  return { status: response.statusCode, body: (await (isJson ? response.body.json() : response.body.text())) as Body };
}

function accepted<Body>(cluster: Cluster, path: string, { status, body }: KubeReply<Body>): Body {
  if (status < 300) return body;
  const problem = `Cluster '${cluster.name}' answered ${status} for ${path}: ${JSON.stringify(body)}`;
  throw new FleetsyncError("SandboxRequestFailed", { problem });
}

async function post<Body>(cluster: Cluster, path: string, body: object): Promise<Body> {
  return accepted(cluster, path, await kubeRequest<Body>(cluster, "POST", path, body));
}

async function apply(cluster: Cluster, collection: string, name: string, object: object): Promise<void> {
  const path = `${collection}/${name}?fieldManager=sandbox&force=true`;
  const body = { ...object, metadata: { name } };
  accepted(cluster, path, await kubeRequest(cluster, "PATCH", path, body, "application/apply-patch+yaml"));
}

/** Makes the namespace unless it exists, and returns its name, which is unique if none is given. */
export async function createNamespace(
  cluster: Cluster,
  name: string = `ns-${randomBytes(5).toString("hex")}`,
): Promise<string> {
  await apply(cluster, "/api/v1/namespaces", name, { apiVersion: "v1", kind: "Namespace" });
  return name;
}

export async function readSecret(cluster: Cluster, namespace: string, name: string): Promise<KubeSecret | undefined> {
  const path = `/api/v1/namespaces/${namespace}/secrets/${name}`;
  const reply = await kubeRequest<KubeSecret<string>>(cluster, "GET", path);
  if (reply.status === 404) return undefined;
  const secret = accepted(cluster, path, reply);
  const entries = Object.entries(secret.data ?? {}).map(([key, text]) => [key, Buffer.from(text, "base64")] as const);
  return { ...secret, data: Object.fromEntries(entries) };
}

export function issueClientCertificate(cluster: Cluster, identity: ClientIdentity): KeyPair {
  return createClientCertificate(cluster.clientAuthority, identity);
}

/** A kubeconfig's text, with a token or a client certificate inline. */
export function kubeconfigFor(
  { name, url, ca }: Pick<Cluster, "name" | "url" | "ca">,
  credential: string | KeyPair,
): string {
  const base64 = (pem: string): string => Buffer.from(pem).toString("base64");
  const user =
    typeof credential === "string"
      ? { token: credential }
      : { "client-certificate-data": base64(credential.cert), "client-key-data": base64(credential.key) };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: url, "certificate-authority-data": base64(ca) } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
  return stringify(kubeconfig, { lineWidth: 0 });
}

async function grantRules(
  cluster: Cluster,
  { namespace, name, rules, clusterWide }: ServiceAccountSpec,
): Promise<void> {
  const apiVersion = `${RBAC}/v1`;
  const [kind, roleName, stem] = clusterWide
    ? ["ClusterRole", `${namespace}.${name}`, `/apis/${apiVersion}/cluster`]
    : ["Role", name, `/apis/${apiVersion}/namespaces/${namespace}/`];
  await apply(cluster, `${stem}roles`, roleName, { apiVersion, kind, rules });
  await apply(cluster, `${stem}rolebindings`, roleName, {
    apiVersion,
    kind: `${kind}Binding`,
    roleRef: { apiGroup: RBAC, kind, name: roleName },
    subjects: [{ kind: "ServiceAccount", namespace, name }],
  });
}

async function isInEffect(cluster: Cluster, account: ServiceAccountSpec, rule: PolicyRule): Promise<boolean> {
  const [resource, subresource] = rule.resources[0]?.split("/") ?? [];
  const spec = {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    resourceAttributes: {
      namespace: account.namespace,
      group: rule.apiGroups[0],
      verb: rule.verbs[0],
      name: rule.resourceNames?.[0],
      resource,
      subresource,
    },
  };
  const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
  return (await post<{ status: { allowed: boolean } }>(cluster, path, { spec })).status.allowed;
}

/** The authoriser learns of a role through a watch, a moment after the write is answered. */
async function waitForRules(cluster: Cluster, account: ServiceAccountSpec): Promise<void> {
  const deadlineMs = Date.now() + 60_000;
  for (const rule of account.rules) {
    while (!(await isInEffect(cluster, account, rule))) {
      if (Date.now() > deadlineMs) {
        const problem = `The role of '${account.name}' did not take effect in cluster '${cluster.name}'.`;
        throw new FleetsyncError("SandboxRequestFailed", { problem });
      }
      await sleep(20);
    }
  }
}

export async function requestServiceAccountToken(
  cluster: Cluster,
  { namespace, name, audiences }: { namespace: string; name: string; audiences?: string[] },
): Promise<string> {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const spec = { audiences, expirationSeconds: 90 * 86_400 };
  return (await post<{ status: { token: string } }>(cluster, path, { spec })).status.token;
}

/** Makes or updates a ServiceAccount in an existing namespace, and returns a token once its rules are in effect. */
export async function createServiceAccount(cluster: Cluster, account: ServiceAccountSpec): Promise<string> {
  const collection = `/api/v1/namespaces/${account.namespace}/serviceaccounts`;
  await apply(cluster, collection, account.name, { apiVersion: "v1", kind: "ServiceAccount" });
  await grantRules(cluster, account);
  await waitForRules(cluster, account);
  return requestServiceAccountToken(cluster, account);
}

export async function createServiceAccountKubeconfig(cluster: Cluster, account: ServiceAccountSpec): Promise<string> {
  return kubeconfigFor(cluster, await createServiceAccount(cluster, account));
}
