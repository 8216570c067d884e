// What the stories have in common.
import { randomBytes } from "node:crypto";
import { SCOPE } from "../environment.ts";
import type { Cluster } from "../clients/kubernetes.ts";

export const NAMESPACE = "shop";
export const location = "westeurope";

export const newPassword = (): string => randomBytes(12).toString("base64url");

export const clusterId = ({ name }: Cluster): string =>
  `${SCOPE}/providers/Microsoft.Kubernetes/connectedClusters/${name}`;

/** The lines with which a player gives a vault secret a new version. */
export function rotateCommand(name: string, value: string): string[] {
  return [
    `curl -sS --cacert "$SANDBOX_CA" -H "Authorization: Bearer $SANDBOX_VAULT_TOKEN" -H "Content-Type: application/json" \\`,
    `  -X PUT -d '{"value": "${value}"}' "$SANDBOX_VAULT_URL/secrets/${name}?api-version=7.4"`,
  ];
}
