import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { addSite } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";
import { SEALING_KEY, type World } from "../support/world.ts";
import { runDoctor } from "./run-doctor.ts";

const [east] = inject("clusters");
const newKey = (world: World) => world.vault.setSecret(SEALING_KEY, randomBytes(32).toString("hex"));

async function addSync(world: World) {
  world.vault.setSecret("db", "first");
  return (await addSite(world, east)).sync({ mapping: { password: "db" } });
}

test("after a rotation old data opens under the old version, is sealed anew, and then needs it no more", async () => {
  const world = await startWorld({ backend: "azure" });
  const old = world.vault.setSecret(SEALING_KEY, randomBytes(32).toString("hex"));
  await world.restart();
  const sync = await addSync(world);
  const delivered = await sync.secret();
  const { version } = newKey(world);
  const keyCheck = async () => (await runDoctor(world)).named("sealing key");
  expect(await keyCheck()).toMatchObject({ status: "warning", message: expect.stringContaining("older version: 2") });

  await world.restart({ FLEETSYNC_SWEEP_SECONDS: "1" }, "SIGTERM");
  await expect.poll(keyCheck).toMatchObject({ status: "ok", message: expect.stringContaining(version) });
  const newer = newKey(world);
  await expect.poll(keyCheck).toMatchObject({ status: "ok", message: expect.stringContaining(newer.version) });
  expect(await sync.secret()).toEqual(delivered);

  await world.stopInstances("SIGTERM");
  const readsBefore = world.vault.reads.length;
  await world.start();
  await world.rotate("db", "second");
  await expect.poll(sync.data).toEqual({ password: "second" });
  const versionsRead = world.vault.reads.slice(readsBefore).map((read) => read.version);
  for (const retired of [old.version, version]) expect(versionsRead).not.toContain(retired);
});

test("a service moves from its key file to a vault key, and the file can then go", async () => {
  const world = await startWorld();
  const sync = await addSync(world);
  const { version } = newKey(world);
  const settings = { FLEETSYNC_SEALING_KEY_URI: `${world.vault.url}/secrets/${SEALING_KEY}` };
  await world.restart({ ...settings, FLEETSYNC_SWEEP_SECONDS: "1" });
  await expect
    .poll(async () => (await runDoctor(world, settings)).named("sealing key"))
    .toMatchObject({ status: "ok", message: expect.stringContaining(version) });

  rmSync(join(world.data, "sealing.key"));
  await world.restart(settings);
  await world.rotate("db", "second");
  await expect.poll(sync.data).toEqual({ password: "second" });
});
