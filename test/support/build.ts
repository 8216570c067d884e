import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";

/** The `fleetsync` bin and the Functions entry. */
export interface Built {
  bin: string;
  functions: string;
}

/** A build of this run's own, from the sources as they are now, so that two runs in one checkout do not disturb each other. */
export async function buildPrivately() {
  mkdirSync(".build", { recursive: true });
  const { path, remove } = await createScratchDirectory("build", resolve(".build"));
  execFileSync(process.execPath, ["--import", "tsx", "scripts/build.ts", path], { stdio: "inherit" });
  const built: Built = { bin: join(path, "cli/fleetsync.js"), functions: join(path, "functions.cjs") };
  return { built, remove };
}
