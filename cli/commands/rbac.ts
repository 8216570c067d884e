import { validate } from "../../shared/common/validate.ts";
import { SECRET_RULES, WORKLOAD_RULES } from "../../shared/clusters/rbac.ts";
import { dnsLabel } from "../../shared/framework/fields.ts";

const NAME = "fleetsync";
const RBAC = "rbac.authorization.k8s.io";

const RULES = [...SECRET_RULES, ...WORKLOAD_RULES];

/** A ServiceAccount with a lasting token, and the least rights: in these namespaces, or in all when there are none. */
export function rbacObjects(namespaces: readonly string[]): object[] {
  for (const namespace of namespaces) validate(dnsLabel(), namespace, "--namespace");
  const account = { name: NAME, namespace: NAME };
  const grant = (kind: string, metadata: object): object[] => [
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules: RULES },
    {
      apiVersion: `${RBAC}/v1`,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, name: NAME },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
  ];
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: NAME } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: `${NAME}-token`, namespace: NAME, annotations: { "kubernetes.io/service-account.name": NAME } },
      type: "kubernetes.io/service-account-token",
    },
    ...(namespaces.length > 0
      ? namespaces.flatMap((namespace) => grant("Role", { name: NAME, namespace }))
      : grant("ClusterRole", { name: NAME })),
  ];
}
