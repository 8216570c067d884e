import { InvalidArgumentError, Option, type Command } from "commander";
import type { SandboxOptions } from "../commands/sandbox.ts";
import type { DoctorOptions } from "../doctor/checks.ts";
import type { ServeOptions } from "../serve/serve.ts";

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
      "Check the settings, store, queues, identity, vaults and clusters that serve would use. It changes nothing.",
    )
    .addOption(dataOption)
    .addOption(backendOption)
    .addOption(
      new Option("-o, --output <format>", "how to print the checks").choices(["text", "json", "yaml"]).default("text"),
    )
    .action(async (options: DoctorOptions) => (await import("../doctor/doctor.ts")).doctor(options));

  program
    .command("sandbox")
    .description("Try fleetsync on this machine, with real API servers and stand-ins for Entra and Key Vault.")
    .option("--once", "exit after the story, with a status that says whether it worked")
    .action(async (options: SandboxOptions) => (await import("../commands/sandbox.ts")).sandbox(options));
}
