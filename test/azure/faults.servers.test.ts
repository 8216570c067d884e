import { readdirSync } from "node:fs";
import { expect, inject, onTestFinished, test } from "vitest";
import { startClusterProxy } from "../support/cluster-proxy.ts";
import { addSite, classBody, ids } from "../support/sites.ts";
import { useWorld } from "../support/use-world.ts";
import { unique } from "../support/world.ts";
import { published, unsettled } from "./support.ts";

const [east] = inject("clusters");
const world = useWorld({ backend: "azure" });
const quiet = () => expect.poll(() => unsettled(world)).toEqual([]);

async function addSync(via = east) {
  const name = unique("db");
  world.vault.setSecret(name, "0");
  const sync = await (await addSite(world, east, { via })).sync({ mapping: { value: name } });
  await quiet();
  const rotations = () =>
    new Set(
      published(world)
        .filter((event) => event.subject === sync.id && event.type.endsWith("Rotated"))
        .map(({ id }) => id),
    );
  const rotate = (value: string) =>
    world.azure!.bus.enqueue(
      "vault-events",
      world.vault.newVersionEvent(name, world.vault.setSecret(name, value).version),
    );
  return { ...sync, rotate, rotations };
}

test("a rotation arrives, and is published once, whatever the store and the bus do", async () => {
  const { bus, tables } = world.azure!;
  const sync = await addSync();
  const faults = {
    "lost replies": () => tables.inject({ kind: "dropReply" }, { on: "write", times: 4 }),
    "lost requests": () => tables.inject({ kind: "dropRequest" }, { times: 2 }),
    "a throttled table": () => tables.inject({ kind: "throttle" }, { times: 9 }),
    "a throttled bus": () => bus.throttleSends(2),
    duplicates: () => bus.duplicateNext("work", 3),
  };
  for (const [index, [value, inject]] of Object.entries(faults).entries()) {
    inject();
    sync.rotate(value);
    await expect.poll(sync.data).toEqual({ value });
    await expect.poll(() => sync.rotations().size).toBe(index + 1);
    await quiet();
  }
  expect(sync.rotations().size).toBe(5);
  expect(["work", "vault-events"].flatMap(bus.deadLetters)).toEqual([]);
});

test("a write whose reply the store lost is answered as created, with one operation", async () => {
  const id = ids.providerClass(world.group, unique("class"));
  world.azure!.tables.inject({ kind: "dropReply" }, { on: "write" });
  const reply = await world.api.call("PUT", id, classBody(world, ["db"]));
  expect([reply.status, (await world.api.ended(reply)).status]).toEqual([201, "Succeeded"]);
  expect(await world.api.events(id)).toHaveLength(1);
});

test("a lock that is lost in the middle of a delivery loses nothing", async () => {
  const proxy = await startClusterProxy(east, inject("tls"));
  onTestFinished(proxy.stop);
  const sync = await addSync(proxy.cluster);
  const hold = proxy.holdNext(({ method }) => method === "PATCH");
  sync.rotate("1");
  await hold.reached;
  world.azure!.bus.loseLocks("work");
  await quiet();
  hold.release();
  await expect.poll(sync.data).toEqual({ value: "1" });
  await expect.poll(() => sync.rotations().size).toBe(1);
});

test("two instances take racing writes and rotations, one is killed, and nothing is lost or goes back", async () => {
  const [survivor, victim] = [world.instances[0], await world.start()];
  world.api.url = survivor.url;
  const sync = await addSync();
  const counter = await world.api.put(ids.providerClass(world.group, "counter"), {
    ...classBody(world, ["db"]),
    tags: {},
  });

  const seen: number[] = [];
  const acknowledged: string[] = [];
  const operations: Awaited<ReturnType<typeof world.api.call>>[] = [];
  /** Adds a tag of its own to what it read, so a lost update would show as a missing tag. */
  async function addTag({ api }: typeof victim, tag: string) {
    for (;;) {
      const read = await api.call("GET", counter);
      const body = { ...classBody(world, [tag]), tags: { ...read.body.tags, [tag]: "" } };
      const reply = await api.call("PUT", counter, body, { headers: { "if-match": read.headers.get("etag")! } });
      if (reply.status === 412) continue;
      expect(reply.status).toBe(200);
      acknowledged.push(tag);
      return void operations.push(reply);
    }
  }
  for (let round = 1; round <= 8; round++) {
    sync.rotate(String(round));
    const racers = round <= 5 ? [survivor, victim, victim] : [survivor, survivor];
    const writes = racers.map((instance, at) => addTag(instance, `t${round}-${at}`));
    if (round === 5)
      await Promise.all([Promise.any(writes).then(() => victim.stop("SIGKILL")), Promise.allSettled(writes)]);
    else await Promise.all(writes);
    seen.push(Number((await sync.data())!.value));
  }

  await expect.poll(async () => seen[seen.push(Number((await sync.data())!.value)) - 1]).toBe(8);
  expect(seen).toEqual(seen.toSorted((a, b) => a - b));
  expect(Object.keys((await world.api.get(counter)).tags)).toEqual(expect.arrayContaining(acknowledged));
  const ended = await Promise.all(operations.map((reply) => world.api.ended(reply)));
  expect(ended.filter(({ status }) => status === "Failed")).toEqual([]);
  const operationIds = ended.map(({ name }) => name);
  await expect
    .poll(() => published(world).map(({ data }) => data.operationId))
    .toEqual(expect.arrayContaining(operationIds));
  expect(await sync.data()).toEqual({ value: "8" });
  expect(readdirSync(world.data)).toEqual([]);
});
