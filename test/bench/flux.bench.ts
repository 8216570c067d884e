import { startClusterProxy } from "../support/cluster-proxy.ts";
import { fillNamespace } from "../support/flux-sweep.ts";
import { addFluxSite } from "../support/flux.ts";
import type { Bench } from "./context.ts";

/** What a sweep of unchanged Flux configurations in one namespace asks of their cluster. */
export default async function flux(bench: Bench) {
  const [east] = await bench.clusters();
  for (const count of [10, 100]) {
    bench.progress(`sweeping ${count} configurations`);
    const [world, proxy] = [await bench.createWorld(), await startClusterProxy(east, bench.tls)];
    bench.defer(proxy.stop);
    const site = await addFluxSite(world, east, { via: proxy.cluster, clusterWide: true });
    const { writes, readsPerSweep } = await (await fillNamespace(world, site, proxy, count)).quietCost();
    await world.stopInstances("SIGTERM");
    bench.report({
      name: `Reads in a sweep of ${count}`,
      value: readsPerSweep,
      atMost: 12,
      note: "mean of three sweeps",
    });
    bench.report({ name: `Writes in those sweeps of ${count}`, value: writes, atMost: 0 });
  }
}
