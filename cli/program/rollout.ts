import { type Command } from "commander";
import type { RolloutOptions } from "../commands/rollout.ts";
import { collect, define, output, timeout, wholeNumber } from "./options.ts";

export function addRollout(program: Command): void {
  const rollout = program
    .command("rollout")
    .description("Watch, approve, stop, undo and retry the rollout of a placement.");
  const verb = (name: string, description: string, ...examples: string[]): Command =>
    define(
      rollout,
      `${name} <name>`,
      description,
      examples.map((example) => `rollout ${name} ${example}`),
    )
      .addOption(output())
      .action(async (placement: string, options: RolloutOptions) =>
        (await import("../commands/rollout.ts")).rollout(name, placement, options),
      );
  const action = (...given: Parameters<typeof verb>): Command =>
    verb(...given)
      .option("--wait", "then follow the rollout, as watch does")
      .addOption(timeout());

  const move = (...given: Parameters<typeof verb>): Command =>
    action(...given)
      .option("--dry-run", "only say what would be delivered")
      .option("--from <revision>", "refuse unless the placement is still at this revision", wholeNumber)
      .option("-y, --yes", "on a terminal, do not ask first");

  verb("watch", "Draw the stages and members until the rollout completes, awaits approval or fails.", "db")
    .option("--follow", "go on past that, until interrupted")
    .addOption(timeout());
  verb("history", "List the revisions.", "db");
  action("approve", "Let the stage that awaits approval begin.", "db --wait", "db --stage prod --revision 4")
    .option("--stage <name>", "default: the one that waits", collect)
    .option("--revision <number>", "refuse unless this is the revision that waits", wholeNumber);
  action("stop", "Begin no further member.", "db");
  action("start", "Resume a stopped or failed rollout.", "db --wait");
  action("skip", "Pass over members, groups, stages or waits.", "db --member east", "db --wait-after canary")
    .option("--member <name>", "repeatable", collect)
    .option("--group <name>", "repeatable", collect)
    .option("--stage <name>", "repeatable", collect)
    .option("--wait-after <stage>", "the wait that follows this stage; repeatable", collect);
  move("undo", "Go back to an earlier revision.", "db --wait", "db --to-revision 3").option(
    "--to-revision <number>",
    "default: the last one that completed before",
    wholeNumber,
  );
  move("retry", "Roll the spec and the vault's newest versions out again, in stages, as a new revision.", "db --wait");
  move(
    "push-now",
    "After a leak: send the vault's newest versions everywhere at once, and bar all earlier revisions.",
    "db --wait",
  );
}
