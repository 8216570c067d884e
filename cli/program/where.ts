import { type Command } from "commander";
import { define, output, type Output } from "./options.ts";

export function addWhere(program: Command): void {
  define(program, "where <vault/secret>", "Show every place to which a vault secret is delivered.", [
    "where team-kv/db-password",
  ])
    .addOption(output())
    .action(async (secret: string, options: Output) => (await import("../commands/where.ts")).where(secret, options));
}
