import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Runs a shell command, with `argument` as `$1`, when this process ends, unless the returned function is called first.
 * A waiting shell sees its input close however we end, even by SIGKILL, so the host's signal handlers stay its own.
 */
export function afterExit(command: string, argument: string): () => void {
  const watcher = spawn("/bin/sh", ["-c", `read -r _ || { ${command}; }`, "fleetsync-cleanup", argument], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const input = watcher.stdin as Socket;
  // With no watcher, the orderly clean-up still works.
  watcher.on("error", () => undefined).unref();
  input.on("error", () => undefined).unref();
  return () => void input.end("\n");
}

export interface ScratchDirectory {
  path: string;
  remove(): Promise<void>;
  /** Lets the directory outlive this process. */
  keep(): void;
}

/** A new private directory that goes when this process ends, at the latest. */
export async function createScratchDirectory(prefix: string, parent: string = tmpdir()): Promise<ScratchDirectory> {
  const path = await mkdtemp(join(parent, `${prefix}-`));
  // The pause lets the servers that write there be stopped first.
  const keep = afterExit('sleep 1; rm -rf -- "$1"', path);
  return { path, keep, remove: () => rm(path, { recursive: true, force: true, maxRetries: 3 }).then(keep) };
}
