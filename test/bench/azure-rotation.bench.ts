import { costOf, moveToAzure } from "./azure-store.ts";
import type { Bench } from "./context.ts";
import { interleave, median } from "./rounds.ts";
import { createSyncedFleet, mustHold, newValue } from "./synced-fleet.ts";

/** What one rotation to 1,000 Secrets on three clusters costs on the Azure backend, with the ticks that fall in it. */
export default async function azureRotation(bench: Bench) {
  const world = await bench.createWorld({ backend: "azure", idle: true });
  await world.start({}, "sqlite");
  const fleet = await createSyncedFleet(bench, { count: 1000, world });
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
  const messages = costs.map((cost) => cost.messages);
  const note = (all: number[]) => `median of ${all.length}, ${Math.min(...all)} to ${Math.max(...all)}`;
  bench.report({ name: "Work messages", value: median(messages), atMost: 100, note: note(messages) });
  bench.report({ name: "Table requests", value: requests.median, atMost: 200, note: note(requests.all) });
}
