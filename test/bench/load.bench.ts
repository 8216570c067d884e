import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import type { Bench } from "./context.ts";
import { interleave, timeFigure } from "./rounds.ts";

/** Loads a file as the Functions worker does, supplying the module through which it registers its functions. */
const LOAD = `
  const { prototype } = require("node:module");
  const original = prototype.require;
  let registered = 0;
  const core = { registerFunction: () => registered++, setProgrammingModel() {}, registerHook() {}, log() {} };
  prototype.require = function (id) { return id === "@azure/functions-core" ? core : original.call(this, id); };
  if (process.argv[1]) require(process.argv[1]), require("node:assert").ok(registered);
  console.log(performance.now());`;

/** The part of a cold start that is ours: a new Node process, from its start until every function is registered. */
export default async function load({ built, report }: Bench) {
  const start = async (...entry: string[]) => Number(execFileSync(process.execPath, ["-e", LOAD, ...entry]));
  const { bundle, empty } = await interleave({ bundle: () => start(built.functions), empty: () => start() });
  report({ ...timeFigure("Node with the Functions bundle loaded", bundle), under: 1000 });
  report(timeFigure("Node alone", empty));
  report({ name: "Size of the bundle", value: statSync(built.functions).size / 1e6, unit: "MB" });
}
