import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { addFleet, aksId, stage, startWithAks } from "../support/aks.ts";
import { moveToAzure } from "./azure-store.ts";
import type { Bench } from "./context.ts";

/** The same for both sizes, so that ten times the members is ten times the turns. */
const GROUPS = Array.from({ length: 50 }, (_, index) => `group-${index}`);

/** Update runs of 100 and of 1,000 AKS stand-ins on the Azure backend, counted in commits to Table Storage. */
export default async function fleets(bench: Bench) {
  const few = await writesOfRun(bench, 100);
  const many = await writesOfRun(bench, 1000);
  bench.report({ name: "Store writes, 100 members", value: few, note: "commits from the start to the end" });
  bench.report({ name: "Store writes, 1,000 members", value: many, note: "commits from the start to the end" });
  bench.report({ name: "1,000 members against 100", value: many / few, unit: "x", atMost: 12 });
}

async function writesOfRun(bench: Bench, count: number) {
  const world = await bench.createWorld({ backend: "azure", idle: true });
  const aks = await startWithAks(world, bench.tls);
  bench.defer(aks.stop);
  await world.stopInstances("SIGKILL");
  await world.start({}, "sqlite");
  const fleet = await addFleet(world, aks);
  bench.progress(`joining ${count} members`);
  const limit = pLimit(25);
  const clusters = await Promise.all(
    Array.from({ length: count }, (_, i) => limit(() => fleet.addAks(`m${i}`, { group: GROUPS[i % GROUPS.length] }))),
  );
  if (count === 1000) {
    const properties = { clusterResourceId: aksId(fleet.group, "extra") };
    const { body } = await world.api.call("PUT", `${fleet.id}/members/extra`, { properties });
    if (body.error?.code !== "FleetFull") throw new Error("A full fleet took a further member.");
  }
  const run = await fleet.createRun({ strategy: { stages: [stage("all", GROUPS)] } });

  await moveToAzure(world);
  await world.start();

  bench.progress("upgrading");
  const { tables } = world.azure!;
  tables.reset();
  await run.post("start");
  while ((await run.state()) === "Running") await sleep(2000);
  const writes = tables.count("write");
  if ((await run.state()) !== "Completed" || clusters.some(({ upgrades }) => upgrades.length !== 1)) {
    throw new Error(`Not every member was upgraded once: ${JSON.stringify((await run.status()).status)}`);
  }
  await world.stopInstances("SIGKILL");
  return writes;
}
