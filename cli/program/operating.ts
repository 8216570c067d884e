import { type Command } from "commander";
import { define, output, type Output } from "./options.ts";
import { addRollout } from "./rollout.ts";

export function addOperating(program: Command): void {
  define(program, "status", "Show which cluster holds which version, and why any is behind.", [
    "status",
    "status --stale",
  ])
    .option("--stale", "only what needs attention; the exit status is 2 if there is any")
    .addOption(output())
    .action(async (options: Output & { stale?: boolean }) => (await import("../commands/status.ts")).status(options));

  define(program, "where <vault/secret>", "Show every place to which a vault secret is delivered.", [
    "where team-kv/db-password",
  ])
    .addOption(output())
    .action(async (secret: string, options: Output) => (await import("../commands/status.ts")).where(secret, options));

  addRollout(program);
}
