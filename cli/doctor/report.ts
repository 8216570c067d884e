import type { Check } from "../../shared/doctor/checks.ts";
import { formatData } from "../client/terminal.ts";
import { plainLines } from "../client/text.ts";

export type ReportFormat = "text" | "json" | "yaml";

/** Prints the checks, and ends the process: kept-alive connections would hold it open. */
export function report(checks: readonly Check[], output: ReportFormat): void {
  const ok = checks.every(({ status }) => status !== "failed");
  const text = output === "text" ? plainLines(formatChecks(checks)) : formatData({ ok, checks }, output);
  process.stdout.write(text, () => process.exit(ok ? 0 : 1));
}

function formatChecks(checks: readonly Check[]): string {
  const lines = checks.flatMap(({ name, status, message, remedy }) => [
    `${(status === "failed" ? "FAILED" : status).padEnd(8)}${name}: ${message}`,
    ...(remedy ? [`${"".padEnd(8)}Remedy: ${remedy}`] : []),
  ]);
  const failed = checks.filter(({ status }) => status === "failed").length;
  return [...lines, "", `${failed} of ${checks.length} checks failed.`, ""].join("\n");
}
