import { setTimeout as sleep } from "node:timers/promises";
import { CALL_TIMEOUT_MS } from "../../shared/providers/net/transport.ts";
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

  const announce = (value: string) => world.rotate(three.secretNames[0], value);

  /** `forMs` is how long the cluster has had an earlier rotation waiting. */
  async function rotateWhileOneHangs(forMs: number) {
    proxy.hang();
    if (forMs > 0) await announce(newValue()).then(() => sleep(forMs));
    const value = newValue();
    const elapsedMs = await watch.timeWrites(healthy, () => announce(value));
    await watch.timeWrites(stuck, async () => proxy.restore());
    await three.settle();
    await mustHold(three.batches, value);
    return elapsedMs;
  }

  bench.progress("rotating");
  const { fresh, without, lasting } = await interleave(
    {
      fresh: () => rotateWhileOneHangs(0),
      without: two.rotate,
      // Just as the calls time out, so that their failures and retries fall within the measured time.
      lasting: () => rotateWhileOneHangs(CALL_TIMEOUT_MS),
    },
    { rounds: 7 },
  );
  bench.report(timeFigure(`${count} Secrets with no third cluster`, without));
  bench.report(timeFigure("While a third begins to hang", fresh));
  bench.report(ratioFigure("That against none", fresh, without, 1.2));
  bench.report(timeFigure("While its calls time out", lasting));
  bench.report(ratioFigure("That against none", lasting, without, 1.2));
}
