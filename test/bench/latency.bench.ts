import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "undici";
import type { World } from "../support/world.ts";
import { createBareClient } from "./bare-client.ts";
import type { Bench } from "./context.ts";
import { interleave, timeFigure } from "./rounds.ts";
import { createSyncedFleet, newValue } from "./synced-fleet.ts";

const QUIET_MS = 200;

/** One rotation to one Secret, from the event to the cluster, beside one vault read followed by one apply. */
export default async function latency(bench: Bench) {
  const [east] = await bench.clusters();
  const fleet = await createSyncedFleet(bench, { count: 1, clusters: [east], quietMs: QUIET_MS });
  const client = await createBareClient(bench, fleet.batches);
  const read = await createBareReader(bench, fleet.world);

  async function readAndApply() {
    fleet.world.vault.setSecret("bare", newValue());
    const elapsedMs = await fleet.watch.timeWrites(client.batches, async () => client.apply(await read("bare")));
    await sleep(QUIET_MS);
    return elapsedMs;
  }

  const { synced, bare } = await interleave({ synced: fleet.rotate, bare: readAndApply }, { rounds: 31 });
  bench.report(timeFigure("One vault read and one apply", bare));
  bench.report({ ...timeFigure("One Secret by a sync", synced), atMost: Math.max(2 * bare.median, bare.median + 20) });
}

/** A kept-alive connection to the vault, with its token in hand. */
async function createBareReader(bench: Bench, { vault, entra, app }: World) {
  const client = new Client(vault.url);
  bench.defer(() => client.destroy());
  const token = await entra.issueToken({ aud: "https://vault.azure.net", azp: app.clientId });
  return async (name: string) => {
    const path = `/secrets/${name}?api-version=7.5`;
    const { statusCode, body } = await client.request({
      method: "GET",
      path,
      headers: { authorization: `Bearer ${token}` },
    });
    if (statusCode !== 200) throw new Error(`The vault answered ${statusCode}.`);
    return ((await body.json()) as { value: string }).value;
  };
}
