// The least rights that fleetsync needs in a Kubernetes cluster.

export const SECRET_RULES = [
  { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "create", "patch", "delete"] },
];

/** To restart workloads, and to see whether they are healthy afterwards. */
export const WORKLOAD_RULES = [
  { apiGroups: ["apps"], resources: ["deployments", "statefulsets", "daemonsets"], verbs: ["get", "patch"] },
];
