import { setTimeout as sleep } from "node:timers/promises";
import type { ClusterProxy } from "./cluster-proxy.ts";
import { SIGNED_IN, type FluxTestSite } from "./flux.ts";
import { changes, type World } from "./world.ts";

/** Fills a namespace with compliant configurations, and then has the service sweep each second. */
export async function fillNamespace(world: World, site: FluxTestSite, proxy: ClusterProxy, count: number) {
  const properties = { ...SIGNED_IN, kustomizations: { apps: {} } };
  const put = (index: number) => world.api.call("PUT", site.id(`shop-${index}`), site.body(properties));
  // Followed one at a time, since polling for all of them at once would cost more than their work.
  for (const reply of await Promise.all(Array.from({ length: count }, (_, index) => put(index)))) {
    const operation = await world.api.ended(reply);
    if (operation.status !== "Succeeded") throw new Error(`A configuration failed: ${JSON.stringify(operation)}`);
  }
  const sweeps = (times: number) => changes(times, async () => (await site.shown("shop-0")).statusUpdatedAt);

  async function untilAllShow(message: string) {
    const shows = ({ properties: { statuses } }: any) => statuses[1].statusConditions[0]?.message === message;
    for (
      const deadlineMs = Date.now() + 100_000;
      !(await world.api.list(site.id("").slice(0, -1))).every(shows);
      await sleep(500)
    ) {
      if (Date.now() > deadlineMs) throw new Error("Status did not follow the cluster.");
    }
  }

  /** The requests that the cluster gets for each sweep. A sweep asks for the cluster's version once. */
  async function quietCost() {
    await sweeps(1);
    const first = proxy.requests.length;
    await sweeps(3);
    const requests = proxy.requests.slice(first);
    const probes = requests.filter(({ path }) => path === "/version").length;
    return {
      writes: requests.filter(({ method }) => method !== "GET").length,
      readsPerSweep: (requests.length - probes) / probes,
    };
  }

  // With no instance running, which would list the whole namespace each second meanwhile.
  await world.stopInstances("SIGTERM");
  await site.reportAll({ message: "first" });
  await world.start({ FLEETSYNC_SWEEP_SECONDS: "1" });
  await untilAllShow("first");
  return { quietCost };
}
