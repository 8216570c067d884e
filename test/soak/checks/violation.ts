export type Rule =
  "ended" | "published" | "older" | "emptied" | "stayed" | "gate" | "converged" | "leak" | "memory" | "crash" | "idle";

export interface Violation {
  rule: Rule;
  message: string;
  /** Whose timeline explains it. */
  resource?: string;
  target?: string;
  atMs?: number;
}
