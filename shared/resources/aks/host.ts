import type { HostKind } from "../clusters/hosts.ts";

export const aksHostKinds: readonly HostKind[] = [];
