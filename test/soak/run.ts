import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { checkCoverage } from "./checks/coverage.ts";
import { checkRun, checkSettled } from "./checks/index.ts";
import type { Violation } from "../promises/violation.ts";
import { collectEvidence, collectStanding } from "./collect.ts";
import { deploy, type Deployment, type Servers } from "./deployment.ts";
import { faultPlans } from "./faults.ts";
import type { Backend, History } from "../promises/history.ts";
import { seeded, type Random } from "./random.ts";
import { SABOTAGE, type Sabotage } from "./sabotage.ts";
import { kindsOf, rage } from "./storms.ts";
import type { Actor } from "./workload/actor.ts";
import { CLIENT_FAULTS } from "./workload/client.ts";
import { placementActors } from "./workload/placements.ts";
import { EVENT_FAULTS } from "./workload/rotations.ts";
import { syncActors } from "./workload/syncs.ts";

/** How much longer a run may go on to do what it has not yet done. */
const OVERTIME_MS = 240_000;
/** Lost work is sent again within a minute, and a rollout may then need a few more steps. */
const SETTLE_MS = 90_000;

export interface RunOptions {
  seed: number;
  backend: Backend;
  durationMs: number;
  /** Scales the faults and the time between them. Default: 1. */
  pace?: number;
  /** Default: 3. */
  sweepSeconds?: number;
  /** Default: true. */
  kills?: boolean;
  hoard?: boolean;
}

export interface Verdict {
  history: History;
  faultKinds: string[];
  violations: Violation[];
  /** From the end of the last fault until all had settled. */
  settleMs: number;
}

/** One seed on one deployment. The caller runs `soak`, may then `sabotage`, and must `stop`. */
export async function prepareRun(servers: Servers, options: RunOptions) {
  const { seed, backend, durationMs, pace = 1, sweepSeconds = 3, kills = true, hoard } = options;
  const random = seeded(`${seed} ${backend}`);
  // With the short timeout, faults also fail operations and members, and so cause rollbacks.
  const operationTimeoutSeconds = seed % 2 === 0 ? 600 : 4;
  const deployment = await deploy(servers, { backend, sweepSeconds, operationTimeoutSeconds, hoard });
  const { history } = deployment;
  const actors = [...(await syncActors(deployment, random)), ...(await placementActors(deployment, random))];
  const plans = faultPlans(deployment, { kills });
  const faultKinds = [...kindsOf(plans), ...EVENT_FAULTS, ...CLIENT_FAULTS];
  let settleMs = 0;

  async function judge(): Promise<Verdict> {
    await collectEvidence(deployment);
    return { history, faultKinds, settleMs, violations: checkRun(history, faultKinds) };
  }

  return {
    async soak() {
      const over = new AbortController();
      setMaxListeners(0, over.signal);
      const storms = rage(history, plans, random.fork("faults"), { durationMs, pace, over: over.signal });
      const working = actors.map((actor, index) => work(actor, random.fork(`rests ${index}`), over.signal));
      const ends = Promise.allSettled([storms, ...working]);
      await sleep(durationMs);
      const isIdle = () => !checkCoverage(history, faultKinds).next().done;
      for (const untilMs = Date.now() + OVERTIME_MS; isIdle() && Date.now() < untilMs;) await sleep(250);
      over.abort();
      for (const end of await ends) if (end.status === "rejected") history.crashes.push(String(end.reason));
      await settle(deployment, actors);
      settleMs = Date.now() - Math.max(...history.faults.map(({ endMs = 0 }) => endMs));
      return judge();
    },
    async sabotage(names: readonly Sabotage[]) {
      for (const [name, breakIt] of Object.entries(SABOTAGE))
        if (names.includes(name as Sabotage)) await breakIt(deployment);
      await collectStanding(deployment, actors);
      return judge();
    },
    stop: deployment.stop,
  };
}

async function work(actor: Actor, random: Random, over: AbortSignal) {
  while (!over.aborted) {
    await actor.step();
    // One step in four follows hard on the last, whose operation is then still running.
    const restMs = random.chance(0.25) ? actor.restMs[0] : random.between(...actor.restMs);
    await sleep(restMs, undefined, { signal: over }).catch(() => undefined);
  }
}

/** Waits until all is well at two looks a sweep apart, or time is up. Nothing is written or rotated to help it. */
async function settle(deployment: Deployment, actors: Actor[]) {
  const { history } = deployment;
  for (let wellFor = 0, untilMs = Date.now() + SETTLE_MS; ; await sleep(history.sweepMs)) {
    await collectStanding(deployment, actors);
    wellFor = checkSettled(history).length === 0 ? wellFor + 1 : 0;
    if (wellFor === 2 || Date.now() > untilMs) return;
  }
}
