// Only declarations. What a command does is imported when it runs, so that --help starts quickly.
import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import type { Format } from "../client/terminal.ts";
import type { ImportOptions } from "../import/import.ts";
import type { ApplyOptions } from "./apply.ts";
import type { ClusterAddOptions } from "./cluster-add.ts";
import { complete, COMPLETION_SCRIPTS } from "./completion.ts";
import type { DeleteOptions } from "./delete.ts";
import type { DiffOptions } from "./diff.ts";
import type { RolloutOptions } from "./rollout.ts";

type Output = { output: Format };

const SETTINGS = `
Settings:
  FLEETSYNC_URL           the service's address
  FLEETSYNC_TOKEN         a bearer token; without it, the Azure CLI's login is used
  FLEETSYNC_API_AUDIENCE  the audience for which to ask the Azure CLI
  FLEETSYNC_SCOPE         the resource group in which short names live

Exit status: 0 for success, 1 for a failure, 2 when 'diff' or 'status --stale' finds something.`;

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

function seconds(text: string): number {
  const [, count, unit] = /^(\d{1,9})([smh]?)$/.exec(text) ?? [];
  if (count) return Number(count) * (unit === "h" ? 3600 : unit === "m" ? 60 : 1);
  throw new InvalidArgumentError("It must be a time such as 90s, 10m or 2h.");
}

function files(): Option {
  return new Option("-f, --filename <path>", "a file, a folder, or - for standard input; repeatable").argParser(
    collect,
  );
}

function output(formats = ["table", "json", "yaml"]): Option {
  return new Option("-o, --output <format>", "how to print").choices(formats).default(formats[0]);
}

function timeout(byDefault = "30m"): Option {
  return new Option("--timeout <time>", "how long to wait").argParser(seconds).default(seconds(byDefault), byDefault);
}

function define(parent: Command, usage: string, description: string, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  ${example.includes("fleetsync ") ? "" : "fleetsync "}${example}`);
  return parent
    .command(usage)
    .description(description)
    .addHelpText("after", `\nExamples:\n${lines.join("\n")}`);
}

export function addClientCommands(program: Command): void {
  program.addHelpText("after", SETTINGS);
  addSetUp(program.commandsGroup("Setting up:"));
  addManifests(program.commandsGroup("Resources:"));
  addOperating(program.commandsGroup("Operating:"));
  addShell(program.commandsGroup("Shell and editor:"));
}

function addSetUp(program: Command): void {
  define(
    program.command("cluster").description("Register clusters."),
    "add <name>",
    "Register a Kubernetes cluster from your kubeconfig, and join it to a fleet.",
    [
      "cluster add east --context east --fleet shop --allow-vault team-kv",
      "cluster add west --context west --fleet shop --group prod --label region=us",
      "fleetsync cluster add east --print-rbac | kubectl apply -f -",
    ],
  )
    .option("--context <name>", "the kubeconfig's context (default: its current one)")
    .option("--kubeconfig <file>", "default: KUBECONFIG, or ~/.kube/config")
    .option("--token-file <file>", "use this token in place of the context's user; - for standard input")
    .option("--fleet <name>", "join this fleet, which is created if it is missing")
    .option("--group <name>", "the member's group, by which strategies name it")
    .option("--label <key=value>", "a label for the member, by which placements select it; repeatable", collect)
    .option("--allow-vault <name>", "let this vault's secrets be copied to the cluster; repeatable", collect)
    .option("--namespace <name>", "confine --allow-vault and --print-rbac to this namespace; repeatable", collect)
    .option("--print-rbac", "only print a ServiceAccount with the least rights that fleetsync needs")
    .addOption(timeout("30s"))
    .action(async (name: string, options: ClusterAddOptions) =>
      (await import("./cluster-add.ts")).clusterAdd(name, options),
    );

  define(program, "import", "Translate External Secrets and Secrets Store CSI manifests. It only prints.", [
    "import -f k8s/ --cluster east --client-id $CLIENT_ID > east.yaml",
    "kubectl get externalsecrets,secretstores,clustersecretstores -A -o yaml | fleetsync import -f - --cluster east",
  ])
    .addOption(files().makeOptionMandatory())
    .requiredOption("--cluster <name>", "the registered cluster that holds the Secrets, or its id")
    .option("--client-id <guid>", "the service's own client id (default: the workload identity, or AZURE_CLIENT_ID)")
    .option("--tenant-id <guid>", "for stores that name none (default: AZURE_TENANT_ID)")
    .option("--namespace <name>", "for objects that name none (default: default)")
    .addOption(output(["yaml", "json"]))
    .action(async (options: ImportOptions) => (await import("../import/import.ts")).importManifests(options));
}

function addManifests(program: Command): void {
  define(program, "apply", "Make the service match the manifests. All are checked before any is written.", [
    "apply -f db.yaml --wait",
    "apply -f fleet/",
  ])
    .addOption(files().makeOptionMandatory())
    .option("--wait", "wait for the work, and follow rollouts until they complete, await approval or fail")
    .option("--force", "also send what is unchanged, so that a failed resource is tried again now")
    .addOption(timeout())
    .action(async (options: ApplyOptions) => (await import("./apply.ts")).apply(options));

  define(program, "diff", "Show what apply would change, in the service and in the clusters.", ["diff -f fleet/"])
    .addOption(files().makeOptionMandatory())
    .addOption(output())
    .action(async (options: DiffOptions) => (await import("./diff.ts")).diff(options));

  define(program, "get <kind> [name]", "List resources, or show one. An id may stand for the kind and name.", [
    "get clusters",
    "get member shop/east -o yaml",
    "get all",
  ])
    .addOption(output())
    .action(async (kind: string, name: string | undefined, options: Output) =>
      (await import("./get.ts")).get(kind, name, options),
    );

  define(program, "delete [kind] [name]", "Delete resources, and what they made in clusters unless they retain it.", [
    "delete placement db",
    "delete -f fleet/",
  ])
    .addOption(files())
    .option("--force", "end the delete even if a cluster cannot be reached")
    .option("--ignore-not-found", "take a missing resource for success")
    .addOption(timeout())
    .action(async (kind: string | undefined, name: string | undefined, options: DeleteOptions) =>
      (await import("./delete.ts")).remove(kind, name, options),
    );

  define(program, "export [kind] [name]", "Print resources as manifests that apply takes.", [
    "export > backup.yaml",
    "export placement db",
  ])
    .addOption(output(["yaml", "json"]))
    .action(async (kind: string | undefined, name: string | undefined, options: Output) =>
      (await import("./export.ts")).exportManifests(kind, name, options),
    );
}

function addOperating(program: Command): void {
  define(program, "status", "Show which cluster holds which version, and why any is behind.", [
    "status",
    "status --stale",
  ])
    .option("--stale", "only what needs attention; the exit status is 2 if there is any")
    .addOption(output())
    .action(async (options: Output & { stale?: boolean }) => (await import("./status.ts")).status(options));

  define(program, "where <vault/secret>", "Show every place to which a vault secret is delivered.", [
    "where team-kv/db-password",
  ])
    .addOption(output())
    .action(async (secret: string, options: Output) => (await import("./status.ts")).where(secret, options));

  const rollout = program.command("rollout").description("Watch, approve, stop and undo the rollout of a placement.");
  const verb = (name: string, description: string, ...examples: string[]): Command =>
    define(
      rollout,
      `${name} <name>`,
      description,
      examples.map((example) => `rollout ${name} ${example}`),
    )
      .addOption(output())
      .action(async (placement: string, options: RolloutOptions) =>
        (await import("./rollout.ts")).rollout(name, placement, options),
      );
  const action = (...given: Parameters<typeof verb>): Command =>
    verb(...given)
      .option("--wait", "then follow the rollout, as watch does")
      .addOption(timeout());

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
  action("undo", "Go back to an earlier revision.", "db --wait", "db --to-revision 3").option(
    "--to-revision <number>",
    "default: the last one that completed before",
    wholeNumber,
  );
  action(
    "push-now",
    "After a leak: send the vault's newest versions everywhere at once, and bar all earlier revisions.",
    "db --wait",
  );
}

function addShell(program: Command): void {
  define(program, "completion", "Print a script that completes commands in your shell.", [
    "source <(fleetsync completion bash)",
  ])
    .addArgument(new Argument("<shell>").choices(Object.keys(COMPLETION_SCRIPTS)))
    .action((shell: keyof typeof COMPLETION_SCRIPTS) => void process.stdout.write(COMPLETION_SCRIPTS[shell]));

  program.command("__complete [words...]", { hidden: true }).action(async (words: string[]) => {
    process.stdout.write((await complete(program, words)).map((word) => `${word}\n`).join(""));
  });

  define(program, "schema", "Print the JSON Schema of manifests, for editors.", [
    "schema > fleetsync.schema.json",
  ]).action(async () => {
    const { manifestSchema } = await import("../manifests/schema.ts");
    process.stdout.write(`${JSON.stringify(manifestSchema(), null, 2)}\n`);
  });
}
