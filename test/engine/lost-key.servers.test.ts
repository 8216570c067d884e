import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { DATABASE_FILE, KEY_FILE } from "../../shared/backends/sqlite/backend.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { addSite } from "../support/sites.ts";
import { startWorld } from "../support/use-world.ts";

test("when the sealing key is lost for good, the steps that the errors name bring deliveries back", async () => {
  const world = await startWorld();
  world.vault.setSecret("db", "first");
  const site = await addSite(world, inject("clusters")[0]);
  const sync = await site.sync({ mapping: { password: "db" } });
  rmSync(join(world.data, KEY_FILE));
  await world.restart();

  await world.api.put(site.clusterId, { location: "westeurope", properties: { kubeconfig: site.kubeconfig } });
  const { error } = await world.api.attempt("PUT", sync.id, sync.body);
  expect(error).toMatchObject({ code: "SealingKeyUnavailable", message: expect.stringContaining("'meta!digest'") });
  expect(await sync.data()).toEqual({ password: "first" });

  const store = openSqliteStore(systemRuntime(), join(world.data, DATABASE_FILE));
  await store.commit([{ kind: "delete", key: "meta!digest" }]).finally(() => store.close());
  await world.rotate("db", "second");
  await expect.poll(sync.data).toEqual({ password: "second" });
});
