import { startClusterProxy } from "../support/cluster-proxy.ts";
import type { Bench } from "./context.ts";
import { interleave, ratioFigure, timeFigure } from "./rounds.ts";
import { createSyncedFleet, mustHold, newValue } from "./synced-fleet.ts";

/**
 * How long two clusters take over their share of 1,000 Secrets while the third takes requests and never answers.
 * The baseline is a fleet that has only those two, so the cluster that hangs does not even share the cores.
 */
export default async function hang(bench: Bench) {
  const [east, west, north] = await bench.clusters();
  const proxy = await startClusterProxy(north, bench.tls);
  bench.defer(proxy.stop);
  const three = await createSyncedFleet(bench, {
    count: 1000,
    site: (cluster) => (cluster === north ? { via: proxy.cluster } : {}),
  });
  const { world, watch } = three;
  const [healthy, stuck] = [three.batches.slice(0, 2), three.batches.slice(2)];
  const count = healthy.flatMap(({ names }) => names).length;
  const two = await createSyncedFleet(bench, { count, clusters: [east, west], world, watch });

  async function rotateWhileOneHangs() {
    const value = newValue();
    const version = world.vault.setSecret(three.secretNames[0], value);
    proxy.hang();
    const elapsedMs = await watch.timeWrites(healthy, () => world.announce(version));
    await watch.timeWrites(stuck, async () => proxy.restore());
    await three.settle();
    await mustHold(three.batches, value);
    return elapsedMs;
  }

  bench.progress("rotating");
  const { hanging, without } = await interleave({ hanging: rotateWhileOneHangs, without: two.rotate }, { rounds: 9 });
  bench.report(timeFigure(`${count} Secrets while a third cluster hangs`, hanging));
  bench.report(timeFigure(`${count} Secrets with no third cluster`, without));
  bench.report(ratioFigure("With the hang against without", hanging, without, 1.2));
}
