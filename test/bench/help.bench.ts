import { execFileSync } from "node:child_process";
import type { Bench } from "./context.ts";
import { interleave, ratioFigure, timed, timeFigure } from "./rounds.ts";

/** From the start of the process to its exit. */
export default async function help(bench: Bench) {
  // The test bed's preloaded guard and CA would slow both arms alike, and so flatter the ratio. Neither opens a socket.
  const { NODE_OPTIONS, NODE_EXTRA_CA_CERTS, ...env } = process.env;
  const run = (...args: string[]) => timed(async () => execFileSync(process.execPath, args, { env }));
  const { usage, empty } = await interleave(
    { usage: () => run(bench.built.bin, "--help"), empty: () => run("--eval", "") },
    { rounds: 21 },
  );
  bench.report(timeFigure("fleetsync --help", usage));
  bench.report(timeFigure("An empty Node script", empty));
  bench.report(ratioFigure("--help against the empty script", usage, empty, 3));
}
