import type { World } from "../support/world.ts";
import { costOf, moveToAzure } from "./azure-store.ts";
import type { Bench } from "./context.ts";
import { createPlacedFleet } from "./placed-fleet.ts";
import { interleave, median } from "./rounds.ts";
import type { Batch } from "./secret-watch.ts";
import { createSyncedFleet, mustHold, newValue } from "./synced-fleet.ts";

/** What one rotation to 1,000 Secrets on three clusters costs on the Azure backend, with the ticks that fall in it. */
export default async function azureRotation(bench: Bench) {
  await count(bench, "Syncs", (world) => createSyncedFleet(bench, { count: 1000, world }));
  await count(bench, "A placement", (world) => createPlacedFleet(bench, world));
}

type Fleet = { secretNames: string[]; batches: Batch[] };

async function count(bench: Bench, name: string, createFleet: (world: World) => Promise<Fleet>) {
  const world = await bench.createWorld({ backend: "azure", idle: true });
  await world.start({}, "sqlite");
  const fleet = await createFleet(world);
  await moveToAzure(world);
  await world.start();

  const costs: Awaited<ReturnType<typeof costOf>>[] = [];
  async function rotate() {
    const value = newValue();
    costs.push(await costOf(world, () => world.rotate(fleet.secretNames[0], value)));
    bench.progress(costs.at(-1)!.kinds);
    await mustHold(fleet.batches, value);
    return costs.at(-1)!.requests;
  }

  bench.progress("rotating");
  const { requests } = await interleave({ requests: rotate }, { warmUps: 0 });
  await world.stopInstances("SIGTERM");
  const messages = costs.map((cost) => cost.messages);
  const note = (all: number[]) => `median of ${all.length}, ${Math.min(...all)} to ${Math.max(...all)}`;
  bench.report({ name: `${name}: work messages`, value: median(messages), atMost: 100, note: note(messages) });
  bench.report({ name: `${name}: table requests`, value: requests.median, atMost: 200, note: note(requests.all) });
}
