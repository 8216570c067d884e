import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { startProcess } from "../../sandbox/system/processes.ts";

/** Runs the project's own vitest configuration, as CI does, over one file. */
async function runInCi(source: string, file = "demo.test.ts") {
  const { path, remove } = await createScratchDirectory("fleetsync-skips");
  onTestFinished(remove);
  mkdirSync(join(path, "test/support"), { recursive: true });
  for (const setup of ["global-setup", "global-setup-programs", "global-setup-servers", "between-files"]) {
    writeFileSync(join(path, `test/support/${setup}.ts`), "export default () => {};");
  }
  writeFileSync(join(path, "test", file), `const { test, describe } = await import("vitest"); ${source}`);
  const args = ["run", "--root", path, "--config", resolve("vitest.config.ts"), "--reporter=dot"];
  const env = { ...process.env, CI: "true" };
  const vitest = startProcess({ name: "vitest", command: resolve("node_modules/.bin/vitest"), args, env });
  return { status: await vitest.exited, log: vitest.logTail() };
}

test.each(["demo.test.ts", "demo.servers.test.ts"])("CI fails on a skip in %s, and names it", async (file) => {
  const { status, log } = await runInCi(
    `
    test("at run time", (context) => context.skip());
    describe.skipIf(true)("suite", () => test("inner", () => {}));`,
    file,
  );
  expect(log).toContain(`${file} > at run time`);
  expect(log).toContain(`${file} > suite > inner`);
  expect(status).toBe(1);
});

test("CI lets a test be skipped if it is marked as optional", async () => {
  const source = `test("runs", () => {}); describe.skip("extra (optional)", () => test("inner", () => {}));`;
  expect(await runInCi(source)).toMatchObject({ status: 0 });
});
