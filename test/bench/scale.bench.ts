import type { Bench } from "./context.ts";
import { interleave, ratioFigure, timeFigure } from "./rounds.ts";
import { createSyncedFleet } from "./synced-fleet.ts";
import { peakRssMb } from "./usage.ts";

/** One rotation to 10,000 Secrets beside one to 1,000, each by a service of its own, on the same three API servers. */
export default async function scale(bench: Bench) {
  const small = await createSyncedFleet(bench, { count: 1000 });
  const large = await createSyncedFleet(bench, { count: 10_000, watch: small.watch });

  bench.progress("rotating");
  const { few, many } = await interleave({ few: small.rotate, many: large.rotate });
  bench.report(timeFigure("1,000 Secrets", few));
  bench.report(timeFigure("10,000 Secrets", many));
  bench.report(ratioFigure("10,000 against 1,000", many, few, 11));
  bench.report({ name: "Vault reads", value: Math.max(...large.vaultReads), atMost: 1, note: "most in a rotation" });
  const note = "resident, also while the syncs were created";
  bench.report({ name: "Peak memory", value: peakRssMb(large.world.instances[0]), unit: "MB", under: 400, note });
}
