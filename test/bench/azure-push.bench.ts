import { costOf, moveToAzure } from "./azure-store.ts";
import type { Bench } from "./context.ts";
import { interleave, ratioFigure, timeFigure } from "./rounds.ts";
import { createPusher, createTroubledFleet } from "./troubled-fleet.ts";

const CLUSTERS = 200;

/** As `push`, on the Azure backend. One secret rotates, which makes more hung jobs than the bus gives an instance. */
export default async function azurePush(bench: Bench) {
  const world = await bench.createWorld({ backend: "azure", idle: true });
  await world.start({}, "sqlite");
  const timePush = await createPusher(bench, world);
  const fleet = await createTroubledFleet(bench, world, { clusters: CLUSTERS, secrets: 1 });
  await moveToAzure(world);
  await world.start();
  const drained = () => costOf(world, async () => undefined);

  async function whileTheyHang() {
    await drained();
    await fleet.rotateInto(() => undefined);
    await fleet.untilOpenCalls(CLUSTERS);
    const elapsedMs = await timePush();
    await fleet.mend();
    return elapsedMs;
  }

  bench.progress("pushing");
  const { none, hanging } = await interleave({ none: () => drained().then(timePush), hanging: whileTheyHang });
  bench.report(timeFigure("A push while no cluster hangs", none));
  bench.report(timeFigure(`While ${CLUSTERS} hang`, hanging));
  bench.report(ratioFigure("That against none", hanging, none, 2));
}
