import { join } from "node:path";
import { openTableStore } from "../../shared/backends/azure/store.ts";
import { openSqliteStore } from "../../shared/backends/sqlite/store.ts";
import { commitInOrder, scanPages } from "../../shared/engine/rows.ts";
import type { World } from "../support/world.ts";

/** Puts what a world's stopped SQLite instance stored into its table. Rows are the same on both backends. */
export async function copyToAzure(world: World) {
  const from = openSqliteStore(join(world.data, "fleetsync.db"));
  const to = await openTableStore({ target: world.azure!.settings.FLEETSYNC_TABLES, credential: undefined! });
  for await (const rows of scanPages(from, { prefix: "" })) {
    const needed = rows.filter(({ key }) => !/^(op|event)!/.test(key));
    await commitInOrder(
      to,
      needed.map(({ key, value }) => ({ kind: "put", key, value })),
    );
  }
  await Promise.all([from.close(), to.close()]);
}
