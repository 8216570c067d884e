import { InvalidArgumentError, Option, type Command } from "commander";
import type { SandboxOptions } from "../commands/sandbox.ts";
import type { ReportFormat } from "../doctor/report.ts";
import type { EntraAppOptions } from "../entra/entra-app.ts";
import type { ServeOptions } from "../serve/serve.ts";
import { define, timeout } from "./options.ts";

interface DoctorOptions extends Pick<ServeOptions, "data" | "backend"> {
  /** `true` when the flag has no address. */
  url?: string | true;
  timeout: number;
  output: ReportFormat;
}

async function doctor({ url, timeout, output, ...store }: DoctorOptions): Promise<void> {
  const checks =
    url === undefined
      ? await (await import("../doctor/local.ts")).examineLocally(store)
      : await (await import("../doctor/deployed.ts")).examineDeployed(url === true ? undefined : url, timeout);
  (await import("../doctor/report.ts")).report(checks, output);
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("It must be a port, from 0 to 65535.");
}

const dataOption = new Option(
  "--data <directory>",
  "where the database, the sealing key and the token are kept",
).default("fleetsync-data");
const backendOption = new Option("--backend <name>", "where state and messages live")
  .choices(["sqlite", "azure"])
  .default("sqlite");

export function addService(program: Command): void {
  program
    .command("serve")
    .description("Run the API and the workers in this process.")
    .option("--port <number>", "port to listen on; 0 takes a free one", port, 7071)
    .option("--host <address>", "address to listen on", "127.0.0.1")
    .addOption(dataOption)
    .option("--tls-cert <file>", "serve HTTPS with this PEM certificate chain")
    .option("--tls-key <file>", "the certificate's PEM key")
    .addOption(backendOption)
    .action(async (options: ServeOptions) => (await import("../serve/serve.ts")).serve(options));

  program
    .command("doctor")
    .description(
      "Check the settings, store, queues, identity, vaults and clusters that serve would use, or a deployed service.",
    )
    .addOption(
      new Option(
        "--url [address]",
        "have a running service check itself, and send work through its queues and its timer (default: FLEETSYNC_URL)",
      ).conflicts(["data", "backend"]),
    )
    .addOption(timeout("55s"))
    .addOption(dataOption)
    .addOption(backendOption)
    .addOption(
      new Option("-o, --output <format>", "how to print the checks").choices(["text", "json", "yaml"]).default("text"),
    )
    .action(doctor);

  define(
    program,
    "entra-app",
    "Register the service's and the dashboard's applications in Entra. It is safe to repeat.",
    ["azd env set $(fleetsync entra-app)", "entra-app --url https://fleetsync.example.com"],
  )
    .option("--name <name>", "tells this service's applications from another's", "fleetsync")
    .option("--url <address>", "the service's address, to which the dashboard's sign-in may then return")
    .option("--client-id <guid>", "complete this application, which already stands for the service, and make none")
    .option("--graph <address>", "Microsoft Graph, for another cloud", "https://graph.microsoft.com")
    .action(async (options: EntraAppOptions) => (await import("../entra/entra-app.ts")).entraApp(options));

  program
    .command("sandbox")
    .description("Try fleetsync on this machine, with real API servers and stand-ins for Entra and Key Vault.")
    .option("--once", "exit after the story, with a status that says whether it worked")
    .action(async (options: SandboxOptions) => (await import("../commands/sandbox.ts")).sandbox(options));
}
