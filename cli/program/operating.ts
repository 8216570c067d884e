import { type Command } from "commander";
import { define, output, type Output } from "./options.ts";
import { addRollout } from "./rollout.ts";
import { addWhere } from "./where.ts";

export function addOperating(program: Command): void {
  define(program, "status", "Show which cluster holds which version, and why any is behind.", [
    "status",
    "status --stale",
  ])
    .option("--stale", "only what needs attention; the exit status is 2 if there is any")
    .addOption(output())
    .action(async (options: Output & { stale?: boolean }) => (await import("../commands/status.ts")).status(options));

  addWhere(program);
  addRollout(program);
}
