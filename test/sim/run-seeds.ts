import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, constants, setPriority, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { plant, type PlantedFault } from "./planted-faults.ts";
import type { SeedRequest, SeedResult } from "./seed-runner.ts";

export interface RunOptions extends Partial<Omit<SeedRequest, "seed">> {
  /** A fault to build into the product. The source files stay as they are. */
  planted?: PlantedFault;
  /** How many processes run seeds. Default: one for each core. */
  parallel?: number;
  /** Is told of each result as it comes, and ends the run early by giving false. */
  onResult?(result: SeedResult): boolean | void;
}

/** Runs the seeds on a bundle of the sources as they are now, which is about twice as fast as on the sources. */
export async function runSeeds(seeds: readonly number[], options: RunOptions = {}): Promise<SeedResult[]> {
  const { planted, parallel = availableParallelism(), onResult, switchedOn = [], timelineLines } = options;
  const folder = mkdtempSync(join(tmpdir(), "fleetsync-sim-"));
  const left = [...seeds];
  const results: SeedResult[] = [];

  async function work(program: string) {
    const child = fork(program, { execArgv: ["--max-semi-space-size=64"] });
    // Virtual time can wait for a core, and the real servers of the tests that run beside it cannot.
    setPriority(child.pid!, constants.priority.PRIORITY_LOW);
    const ended = once(child, "exit").then(([code, signal]) =>
      Promise.reject(new Error(`The runner ended with ${code ?? signal}.`)),
    );
    ended.catch(() => undefined);
    try {
      for (let seed = left.shift(); seed !== undefined; seed = left.shift()) {
        child.send({ seed, switchedOn, timelineLines } satisfies SeedRequest);
        const [result] = await Promise.race([once(child, "message"), ended]);
        results.push(result);
        if (onResult?.(result) === false) left.length = 0;
      }
    } finally {
      child.kill();
    }
  }

  try {
    const outfile = join(folder, "runner.cjs");
    const entry = fileURLToPath(new URL("seed-runner.ts", import.meta.url));
    const plugins = planted ? [planting(planted)] : [];
    await build({
      entryPoints: [entry],
      outfile,
      bundle: true,
      platform: "node",
      target: "node20",
      plugins,
      logLevel: "error",
    });
    await Promise.all(Array.from({ length: Math.min(parallel, seeds.length) }, () => work(outfile)));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  return results.sort((a, b) => a.seed - b.seed);
}

function planting(fault: PlantedFault): Plugin {
  const filter = new RegExp(`${fault.file.replaceAll(".", "\\.")}$`);
  return {
    name: "planted-fault",
    setup: ({ onLoad }) =>
      onLoad({ filter }, ({ path }) => ({ contents: plant(fault, readFileSync(path, "utf8")), loader: "ts" })),
  };
}
