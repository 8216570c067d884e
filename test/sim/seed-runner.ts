// The program that runs seeds. `main.ts` bundles it with the product, and talks to it over IPC.
import { clock } from "../promises/history.ts";
import { describeViolations } from "../promises/timeline.ts";
import type { Rule } from "../promises/violation.ts";
import { runSeed } from "./run-seed.ts";

export interface SeedRequest {
  seed: number;
  switchedOn: readonly string[];
  timelineLines?: number;
}

export interface SeedResult {
  seed: number;
  digest: string;
  /** Virtual time. */
  lasted: string;
  brokenRules: Rule[];
  /** The violations, with timelines. */
  report: string[];
  /** How often each request took effect, each event was published, and each fault met something. */
  counts: Record<string, number>;
}

const MOST_VIOLATIONS_SHOWN = 10;

async function resultOf({ seed, switchedOn, timelineLines }: SeedRequest): Promise<SeedResult> {
  const { sim, violations } = await runSeed(seed, switchedOn);
  const { history } = sim;
  const counts: Record<string, number> = {};
  const count = (name: string, times = 1) => (counts[name] = (counts[name] ?? 0) + times);
  for (const { verb, outcome } of history.requests) count(`request ${verb}`, Number(outcome === "accepted"));
  for (const { verb } of history.moves) count(`request ${verb}`);
  for (const { type } of history.events)
    if (type.startsWith("FleetSync.")) count(`event ${type.slice("FleetSync.".length)}`);
  for (const { kind } of sim.upgrades) count(`upgrade ${kind}`);
  for (const { kind, hits } of history.faults) count(`fault ${kind}`, hits);
  return {
    ...{ seed, counts, digest: sim.digest(), lasted: clock(history, sim.nowMs).slice(0, -4) },
    brokenRules: [...new Set(violations.map(({ rule }) => rule))],
    report: describeViolations(history, violations.slice(0, MOST_VIOLATIONS_SHOWN), timelineLines),
  };
}

process.on("message", async (request: SeedRequest) => {
  const thrown = (error: Error): SeedResult => ({
    ...{ seed: request.seed, digest: "", lasted: "", counts: {} },
    ...{ brokenRules: ["crash"], report: [`  VIOLATION crash: ${error.stack}`] },
  });
  // A promise that nobody awaits would end a real process, so it ends the seed.
  const unhandled = new Promise<never>((_, reject) =>
    process.removeAllListeners("unhandledRejection").on("unhandledRejection", reject),
  );
  process.send!(await Promise.race([resultOf(request), unhandled]).catch(thrown));
});
