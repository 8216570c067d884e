import { afterAll, expect, inject, test } from "vitest";
import { useNomad } from "../support/nomad.ts";
import { describeVerdict, keepRun } from "./report.ts";
import { prepareRun } from "./run.ts";
import { SABOTAGE, type Sabotage } from "./sabotage.ts";

const nomad = useNomad({ serverOnly: true, unlimitedConnections: true });
const stops: (() => Promise<void>)[] = [];
afterAll(() => Promise.all(stops.map((stop) => stop())));

// The limit is for a machine so busy that the run needs all its overtime.
test.concurrent.for(["azure", "sqlite"] as const)(
  "on %s a short seed keeps every promise, and each one that is then broken on purpose is noticed",
  { timeout: 900_000 },
  async (backend) => {
    const servers = { tls: inject("tls"), bin: inject("built").bin, clusters: inject("clusters"), nomad };
    const sweepSeconds = backend === "azure" ? 4 : 2;
    const run = await prepareRun(servers, { seed: 1, backend, durationMs: 15_000, pace: 0.5, sweepSeconds });
    stops.push(run.stop);
    const verdict = await run.soak();
    if (verdict.violations.length > 0) expect.fail(`${describeVerdict(verdict)}\nKept in ${keepRun(backend, verdict)}`);

    const rules = Object.keys(SABOTAGE) as Sabotage[];
    const { violations } = await run.sabotage(rules);
    expect(new Set(violations.map(({ rule }) => rule))).toEqual(new Set(rules));
    // Each kind of object has a watch of its own.
    expect(violations.map(({ rule, target }) => `${rule} ${target}`)).toEqual(
      expect.arrayContaining([
        ...["east/soak-sync-0", "east/soak-flux-east", "north/soak-job-north"].map((target) => `older ${target}`),
        ...["east/soak-sync-0", "north/soak-sync-2"].map((target) => `restarted ${target}`),
        "green east/soak-flux-east-apps",
        "owed west/soak-placed-fail",
      ]),
    );
  },
);
