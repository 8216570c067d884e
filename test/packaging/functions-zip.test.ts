import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { unzipSync } from "fflate";
import { expect, inject, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { createScratchDirectory } from "../../sandbox/system/cleanup.ts";
import { QUEUE_NAMES, TRIGGER_CONNECTION } from "../../shared/backends/azure/names.ts";
import { loadFunctions } from "../support/functions-host.ts";

test("the zip is what azd deploys: one file of code that loads with nothing beside it, and no local part", async () => {
  const { path, remove } = await createScratchDirectory("fleetsync-zip");
  onTestFinished(remove);
  const built = dirname(inject("built").functions);
  execFileSync(process.execPath, ["--import", "tsx", "scripts/package.ts", built, join(path, "app.zip")]);
  const files = unzipSync(readFileSync(join(path, "app.zip")));
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(path, name), bytes);
  const text = (name: string) => readFileSync(join(path, name), "utf8");

  const { main, dependencies, scripts } = JSON.parse(text("package.json"));
  expect([dependencies, scripts]).toEqual([undefined, undefined]);
  expect(Object.keys(files).sort()).toEqual([main, "host.json", "package.json"]);
  expect(text("host.json")).toBe(readFileSync("host.json", "utf8"));
  const { dist } = parse(readFileSync("azure.yaml", "utf8")).services.fleetsync;
  expect(readdirSync(join(built, relative("dist", dist))).sort()).toEqual(Object.keys(files).sort());

  // The bundler heads each module with its path.
  const modules = text(main).match(/(?<=^\/\/ )\S+\.[cm]?[jt]s$/gm)!;
  expect(modules).toContain("shared/service.ts");
  expect(modules.filter((file) => /^(sandbox|cli|test)\/|libsql|backends\/sqlite/.test(file))).toEqual([]);

  const triggers = Object.values(loadFunctions(join(path, main)).triggers);
  expect(triggers.filter(({ type }) => type === "serviceBusTrigger")).toMatchObject(
    QUEUE_NAMES.map((queueName) => ({ queueName, connection: TRIGGER_CONNECTION })),
  );
});
