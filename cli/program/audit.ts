import { InvalidArgumentError, type Command } from "commander";
import { spanMs } from "../client/spans.ts";
import type { AuditOptions } from "../commands/audit.ts";
import { collect, define, output } from "./options.ts";

/** A span is counted back from now. A time is passed on as it is, and the service checks it. */
export function timeOrSpan(text: string): string {
  const agoMs = spanMs(text);
  if (agoMs !== undefined) return new Date(Math.max(0, Date.now() - agoMs)).toISOString();
  if (/^\d{4}-\d\d-\d\d/.test(text)) return text;
  throw new InvalidArgumentError("It must be a time such as 2026-12-01T09:00:00Z, or a span such as 30m, 12h or 7d.");
}

export function addAudit(program: Command): void {
  define(program, "audit [kind] [name]", "Show who changed, approved or fetched what, also of what has been deleted.", [
    "audit --since 7d",
    "audit placement db-password",
    "audit --caller ana@example.com --since 2026-10-01 --until 2027-01-01 -o csv",
    "audit --action approve --action reject -o csv",
  ])
    .option("--since <time>", "from this time on, or this long ago, such as 7d", timeOrSpan)
    .option("--until <time>", "before this time, or this long ago", timeOrSpan)
    .option("--caller <id or name>", "only what this principal asked for")
    .option("--action <name>", "only this action, such as approve or reject; repeatable", collect)
    .addOption(output(["table", "json", "yaml", "csv"]))
    .action(async (kind: string | undefined, name: string | undefined, options: AuditOptions) =>
      (await import("../commands/audit.ts")).audit(kind, name, options),
    );
}
