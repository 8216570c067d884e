import { hostKind, type Host } from "../clusters/hosts.ts";
import { dnsSubdomain } from "../fields.ts";
import { variablePath } from "../nomad/names.ts";
import { variableSpace } from "../nomad/variables/target.ts";
import { kubernetesSpace } from "./kubernetes-target.ts";
import type { PlatformRules, SecretSpace } from "./target.ts";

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
