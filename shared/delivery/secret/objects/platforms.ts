import type { Host } from "../../../clusters/host/host.ts";
import { hostKind } from "../../../clusters/hosts.ts";
import { variablePath } from "../../../clusters/nomad/names.ts";
import { dnsSubdomain } from "../../../framework/fields.ts";
import { kubernetesSecrets } from "./kubernetes-secret.ts";
import { nomadVariables } from "./nomad-variable.ts";
import type { PlatformRules, SecretNamespace } from "./secret-object.ts";

const RULES: Record<Host["platform"], PlatformRules> = {
  kubernetes: { targetName: dnsSubdomain },
  nomad: { targetName: variablePath },
};

export function rulesOf(clusterId: string): PlatformRules {
  return RULES[hostKind(clusterId).platform];
}

export function secretNamespace(host: Host, namespace: string): SecretNamespace {
  return host.platform === "nomad" ? nomadVariables(host, namespace) : kubernetesSecrets(host, namespace);
}
