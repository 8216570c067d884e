import { afterAll, expect, inject, test } from "vitest";
import { useNomad } from "../support/nomad.ts";
import { describeVerdict, keepRun } from "./report.ts";
import { prepareRun } from "./run.ts";
import { SABOTAGE, type Sabotage } from "./sabotage.ts";

const nomad = useNomad({ serverOnly: true });
const stops: (() => Promise<void>)[] = [];
afterAll(() => Promise.all(stops.map((stop) => stop())));

// The limit is for a machine so busy that the run needs all its overtime.
test.concurrent.for(["azure", "sqlite"] as const)(
  "on %s a short seed keeps every promise, and each one that is then broken on purpose is noticed",
  { timeout: 540_000 },
  async (backend) => {
    const servers = { tls: inject("tls"), bin: inject("built").bin, clusters: inject("clusters"), nomad };
    const run = await prepareRun(servers, { seed: 1, backend, durationMs: 15_000, pace: 0.5, sweepSeconds: 2 });
    stops.push(run.stop);
    const verdict = await run.soak();
    if (verdict.violations.length > 0) expect.fail(`${describeVerdict(verdict)}\nKept in ${keepRun(backend, verdict)}`);

    const rules = Object.keys(SABOTAGE) as Sabotage[];
    const { violations } = await run.sabotage(rules);
    expect(new Set(violations.map(({ rule }) => rule))).toEqual(new Set(rules));
  },
);
