import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { DATABASE_FILE } from "../../shared/backends/sqlite/backend.ts";
import type { Reply } from "../support/api-client.ts";
import { addSite, classBody, ids } from "../support/sites.ts";
import { createWorld, type World } from "../support/world.ts";

/** A limit on the size of the service's files stands in for the end of the disk. Only Linux can move it later. */
const limitFiles = (world: World, bytes: number | "unlimited") =>
  execFileSync("prlimit", [`--pid=${world.instances[0].pid}`, `--fsize=${bytes}:`]);

test.runIf(process.platform === "linux").each([
  ["room is made", async (world: World) => limitFiles(world, "unlimited")],
  ["it is killed and started with room", (world: World) => world.restart()],
])("a full disk refuses writes, serves reads, and has lost nothing accepted when %s", async (_, mend) => {
  const world = await createWorld({
    tls: inject("tls"),
    bin: inject("built").bin,
    env: { FLEETSYNC_SWEEP_SECONDS: "1" },
  });
  onTestFinished(world.stop);
  const { api, vault } = world;
  vault.setSecret("db", "before");
  const site = await addSite(world, inject("clusters")[0]);
  const sync = await site.sync({ mapping: { value: "db" } });
  const classId = (index: number) => ids.providerClass(world.group, `class-${index}`);
  const write = (index: number) => api.call("PUT", classId(index), classBody(world, ["db"]));

  // The disk fills in the middle of a stream of writes.
  limitFiles(world, statSync(join(world.data, `${DATABASE_FILE}-wal`)).size + 500_000);
  const replies: Reply[] = [];
  while (replies.length < 2000 && (replies.at(-1)?.status ?? 201) === 201) replies.push(await write(replies.length));
  const refused = replies.pop()!;
  expect([refused.status, refused.body.error.code]).toEqual([503, "StoreUnavailable"]);
  limitFiles(world, 0);
  const event = vault.newVersionEvent("db", vault.setSecret("db", "after").version);
  expect((await api.call("POST", "/events", [event])).status).toBe(503);
  expect((await api.call("DELETE", sync.id)).status).toBe(503);
  expect((await api.get(sync.id)).id).toBe(sync.id);
  expect(await sync.data()).toBeDefined();

  await mend(world);
  expect(replies.length).toBeGreaterThan(0);
  const told = new Set<string>();
  for (const [index, reply] of replies.entries()) {
    const { name, status } = await api.ended(reply);
    expect([status, (await api.call("GET", classId(index))).status]).toEqual(["Succeeded", 200]);
    told.add(name);
  }
  expect((await api.events()).filter(({ data }) => told.has(data.operationId))).toHaveLength(replies.length);
  expect((await api.call("GET", classId(replies.length))).status).toBe(404);
  expect((await write(replies.length)).status).toBe(201);
  await expect.poll(sync.data).toEqual({ value: "after" });
});
