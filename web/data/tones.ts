export type Tone = "good" | "busy" | "held" | "warn" | "bad" | "idle";

const TONES = new Map<string, Tone>([
  ...["Current", "Connected", "Completed", "Succeeded"].map((state) => [state, "good"] as const),
  ...["Pending", "Running", "Connecting", "Stopping"].map((state) => [state, "busy"] as const),
  ...["Held", "AwaitingApproval"].map((state) => [state, "held"] as const),
  ...["Stale", "Deferred", "RolledBack", "Stopped", "CompletedInPart"].map((state) => [state, "warn"] as const),
  ...["Failed", "Offline", "Expired", "Refusing"].map((state) => [state, "bad"] as const),
]);

export function toneOf(state: string): Tone {
  return TONES.get(state) ?? "idle";
}
