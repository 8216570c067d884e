import { inject } from "vitest";
import { startProcess } from "../../sandbox/system/processes.ts";
import type { World } from "../support/world.ts";

/** `fleetsync doctor` with the world's settings. */
export async function runDoctor(world: World, more: Record<string, string | undefined> = {}, args = ["-o", "json"]) {
  let text = "";
  const exit = await startProcess({
    name: "fleetsync doctor",
    command: process.execPath,
    args: [inject("built").bin, "doctor", "--data", world.data, "--backend", world.azure ? "azure" : "sqlite", ...args],
    env: { ...process.env, ...world.settings, ...more },
    onOutput: (part) => (text += part),
  }).exited;
  const checks = (): any[] => JSON.parse(text).checks;
  return {
    exit,
    text,
    named: (name: string) => checks().find((check) => check.name === name),
    withStatus: (status: string) => checks().filter((check) => check.status === status),
  };
}
