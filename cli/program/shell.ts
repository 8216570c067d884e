import { Argument, type Command } from "commander";
import { plain } from "../client/text.ts";
import { complete, COMPLETION_SCRIPTS } from "../commands/completion.ts";
import { define } from "./options.ts";

export function addShell(program: Command): void {
  define(program, "completion", "Print a script that completes commands in your shell.", [
    "source <(fleetsync completion bash)",
  ])
    .addArgument(new Argument("<shell>").choices(Object.keys(COMPLETION_SCRIPTS)))
    .action((shell: keyof typeof COMPLETION_SCRIPTS) => void process.stdout.write(COMPLETION_SCRIPTS[shell]));

  program.command("__complete [words...]", { hidden: true }).action(async (words: string[]) => {
    process.stdout.write((await complete(program, words)).map((word) => `${plain(word)}\n`).join(""));
  });

  define(program, "schema", "Print the JSON Schema of manifests, for editors.", [
    "schema > fleetsync.schema.json",
  ]).action(async () => {
    const { manifestSchema } = await import("../manifests/schema.ts");
    process.stdout.write(`${JSON.stringify(manifestSchema(), null, 2)}\n`);
  });
}
