import { onTestFinished, inject, vi } from "vitest";
import { openTableStore } from "../../shared/backends/azure/store.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { noCredential } from "../backends/support.ts";
import { loadFunctions } from "../support/functions-host.ts";
import type { World } from "../support/world.ts";

export const CLASS_VERSION = "2024-08-21-preview";

/** What has reached the topic, optionally only for one request. */
export const published = (world: World, correlationId?: string) =>
  world
    .azure!.bus.messages("events")
    .map(({ body }) => body)
    .filter(({ data }) => (correlationId ?? data.correlationId) === data.correlationId);

/** The service's table, reached past the proxy and its faults. */
export const storeOf = (world: World) =>
  openTableStore(systemRuntime(), { target: world.azure!.azurite.connectionString, credential: noCredential });

export const unsettled = (world: World) =>
  ["requests", "vault-events", "work"].flatMap((queue) => world.azure!.bus.messages(queue));

/** A new instance of the built Functions app with these settings, for the running test, and all that it logs. */
export function startFunctions(settings: Record<string, string | undefined>) {
  const lines: string[] = [];
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  for (const level of ["info", "warn", "error"] as const)
    vi.spyOn(console, level).mockImplementation((line) => void lines.push(line));
  onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks());
  return { ...loadFunctions(inject("built").functions), log: () => lines.join("\n") };
}
