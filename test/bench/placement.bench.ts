import type { Bench } from "./context.ts";
import { createPlacedFleet } from "./placed-fleet.ts";
import { interleave, ratioFigure, timeFigure } from "./rounds.ts";
import { createBareArm } from "./synced-fleet.ts";
import { peakRssMb } from "./usage.ts";

/** One rotation to 1,000 Secrets through one placement, from the event until the last is written. */
export default async function placement(bench: Bench) {
  const world = await bench.createWorld();
  const fleet = await createPlacedFleet(bench, world);
  const applyBare = await createBareArm(bench, fleet);

  bench.progress("rotating");
  const { placed, bare } = await interleave({ placed: fleet.rotate, bare: applyBare }, { rounds: 9 });
  bench.report(timeFigure("1,000 namespaces by a placement", placed));
  bench.report(timeFigure("1,000 namespaces by the bare client", bare));
  bench.report(ratioFigure("A placement against the bare client", placed, bare, 1.4));
  bench.report({
    name: "Vault reads per object",
    value: Math.max(...fleet.vaultReads),
    atMost: 2,
    note: "most in a rotation",
  });
  const note = "resident, also during the first revision";
  bench.report({ name: "Peak memory", value: peakRssMb(world.instances[0]), unit: "MB", note });
}
