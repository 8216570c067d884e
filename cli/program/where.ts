import { InvalidArgumentError, Option, type Command } from "commander";
import type { WhereOptions } from "../commands/where.ts";
import { collect, define, output, timeout } from "./options.ts";

/** A second version would take the place of the first, whose exit status would then seem to be for both. */
function once(version: string, earlier: string | undefined): string {
  if (earlier === undefined) return version;
  throw new InvalidArgumentError("Ask about one version at a time.");
}

export function addWhere(program: Command): void {
  define(
    program,
    "where <vault/secret>",
    "Show where a vault secret is delivered, or whether a version is safe to revoke.",
    [
      "where team-kv/db-password",
      "where team-kv/db-password --versions",
      "where team-kv/db-password --gone 4387e9f3 --wait",
      "where team-kv/db-password --gone 4387e9f3 --dismiss edge-7",
    ],
  )
    .addOption(new Option("--versions", "list its versions, and which are safe to revoke").conflicts("gone"))
    .option("--gone <version>", "exit with 0 if nothing uses this version any more, and with 2 if something does", once)
    .option("--strict", "with --gone: also exit with 2 if the answer has a warning")
    .option("--wait", "with --gone: wait until nothing does")
    .option(
      "--dismiss <cluster[/namespace[/name]]>",
      "with --gone, for an Owner: stop counting what fleetsync cannot look at there; repeatable",
      collect,
    )
    .option("-y, --yes", "on a terminal, dismiss without asking first")
    .addOption(timeout())
    .addOption(output())
    .action(async (secret: string, options: WhereOptions) =>
      (await import("../commands/where.ts")).where(secret, options),
    );
}
