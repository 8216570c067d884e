import { setTimeout as sleep } from "node:timers/promises";
import { CALL_TIMEOUT_MS } from "../../shared/providers/net/transport.ts";
import type { Bench } from "./context.ts";
import { median, ratioFigure, timeFigure, type Samples } from "./rounds.ts";
import { createPusher, createTroubledFleet } from "./troubled-fleet.ts";
import { peakRssMb, untilIdle } from "./usage.ts";

const SIZE = { clusters: 200, secrets: 8 };
const ROUNDS = Number(process.env.FLEETSYNC_BENCH_ROUNDS) || 5;
/** Their calls, 400, are more than the queue has handlers. */
const HUNG_SECRETS = 2;
const hang = () => undefined;
const PUSHES = 3;
const GAP_MS = 150;

/** A push to one healthy cluster, while secrets rotate on 200 others that take requests and never answer. */
export default async function push(bench: Bench) {
  const world = await bench.createWorld();
  const timePush = await createPusher(bench, world);
  const fleet = await createTroubledFleet(bench, world, SIZE);
  const times = { none: [], beginning: [], hanging: [], timingOut: [] } satisfies Record<string, number[]>;

  async function pushInto(all: number[]) {
    for (let count = 0; count < PUSHES; count++, await sleep(GAP_MS)) all.push(await timePush());
    bench.progress(`${all.slice(-PUSHES).map(Math.round).join(", ")} ms, with ${fleet.openCalls()} calls hanging`);
  }

  await pushInto([]);
  for (let round = 1; round <= ROUNDS; round++) {
    bench.progress(`round ${round}`);
    await untilIdle(world.instances[0]);
    await pushInto(times.none);
    await fleet.rotateInto(hang, HUNG_SECRETS);
    await fleet.untilOpenCalls(SIZE.clusters * HUNG_SECRETS);
    await pushInto(times.hanging);
    await fleet.mend();
    await untilIdle(world.instances[0]);

    const timeOutAt = performance.now() + CALL_TIMEOUT_MS;
    await fleet.rotateInto(hang);
    await pushInto(times.beginning);
    await sleep(Math.max(timeOutAt + 1000 - performance.now(), 0));
    await pushInto(times.timingOut);
    await fleet.mend();
  }

  const samples = (all: number[]): Samples => ({ median: median(all), all });
  bench.report(timeFigure("A push while no cluster hangs", samples(times.none)));
  // In the last two the process is short of processor time, as it would be were the clusters to answer.
  for (const [when, all, atMost] of [
    ["While 200 hang", times.hanging, 2],
    ["While 1,600 deliveries to them begin", times.beginning],
    ["While those time out", times.timingOut],
  ] as const) {
    bench.report(timeFigure(when, samples(all)));
    bench.report(ratioFigure("That against none", samples(all), samples(times.none), atMost));
  }
  bench.report({ name: "Peak resident memory", value: peakRssMb(world.instances[0]), unit: "MB" });
}
