import type { Host } from "../../../clusters/host/host.ts";
import { hostKind } from "../../../clusters/hosts.ts";
import { variablePath } from "../../../clusters/nomad/names.ts";
import { dnsSubdomain } from "../../../framework/fields.ts";
import { kubernetesSpace } from "./kubernetes-secret.ts";
import { variableSpace } from "./nomad-variable.ts";
import type { PlatformRules, SecretSpace } from "./secret-object.ts";

const RULES: Record<Host["platform"], PlatformRules> = {
  kubernetes: { targetName: dnsSubdomain },
  nomad: { targetName: variablePath },
};

export function rulesOf(clusterId: string): PlatformRules {
  return RULES[hostKind(clusterId).platform];
}

export function secretSpace(host: Host, namespace: string): SecretSpace {
  return host.platform === "nomad" ? variableSpace(host, namespace) : kubernetesSpace(host, namespace);
}
