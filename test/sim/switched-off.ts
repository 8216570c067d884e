import type { FaultKind } from "./faults.ts";

export const SWITCHED_OFF: Partial<Record<FaultKind, string>> = {};
