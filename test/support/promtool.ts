import { spawnSync } from "node:child_process";
import { expect } from "vitest";
import { ensureTools } from "../../sandbox/tools/index.ts";

/** Runs the real `promtool`, which must find no fault. */
export async function promtool(args: string[], input?: string) {
  const { status, stdout, stderr } = spawnSync((await ensureTools(["promtool"])).promtool, args, {
    input,
    encoding: "utf8",
  });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}
