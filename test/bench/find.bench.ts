import { setTimeout as sleep } from "node:timers/promises";
import { addSite } from "../support/sites.ts";
import type { Bench } from "./context.ts";

const SECRETS = 1000;
const ROTATIONS = 5;

/** One sync that finds 1,000 vault secrets: what the vault is asked at first, and when one of them rotates. */
export default async function find(bench: Bench) {
  const [[cluster], world] = await Promise.all([bench.clusters(), bench.createWorld()]);
  const { vault } = world;
  for (let index = 0; index < SECRETS; index++) vault.setSecret(`app-${index}`, "first");
  const site = await addSite(world, cluster);

  bench.progress("delivering");
  const sync = await site.sync({ mapping: {}, properties: { find: { namePrefix: "app-" } } });
  const pages = vault.reads.filter(({ kind }) => kind === "secretList").length;
  bench.report({
    name: "Vault requests for a first delivery",
    value: vault.reads.length,
    note: `${pages} are listing`,
  });

  bench.progress("rotating");
  const [requests, timesMs]: number[][] = [[], []];
  for (let round = 0; round < ROTATIONS; round++) {
    const [before, startedAt] = [vault.reads.length, performance.now()];
    await world.rotate(`app-${round}`, "second");
    while ((await sync.data())?.[`app-${round}`] !== "second") {
      if (performance.now() - startedAt > 60_000) throw new Error("The rotation did not arrive.");
      await sleep(10);
    }
    timesMs.push(performance.now() - startedAt);
    // Reads that come after the write count too.
    await sleep(1000);
    requests.push(vault.reads.length - before);
  }
  const note = `most in ${ROTATIONS} rotations`;
  bench.report({ name: "Vault requests when one of 1,000 rotates", value: Math.max(...requests), atMost: 1, note });
  bench.report({ name: "From that event to the Secret", value: Math.max(...timesMs), unit: "ms", note });
}
