import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.ts";
import { failOnSkippedTests } from "./test/support/testbed-skips.ts";

const SERVERS = ["test/**/*.servers.test.ts"];
const SIMULATOR = ["test/sim/seeds*.test.ts", "test/sim/scenarios/*.test.ts"];
const UNIT = ["test/**/*.unit.test.ts", "test/{clusters,engine,promises,secrets,sim,soak}/**/*.test.ts"];

const PROGRAMS = "test/support/global-setup-programs.ts";
const CLUSTERS = "test/support/global-setup-servers.ts";

/** A file belongs to the first project that includes it. */
const PROJECTS = [
  { name: "servers", include: SERVERS, globalSetup: [PROGRAMS, CLUSTERS] },
  { name: "simulator", include: SIMULATOR },
  { name: "unit", include: UNIT },
  { name: "service", include: ["test/**/*.test.ts"], globalSetup: [PROGRAMS] },
];

// Forks, because Node reads NODE_EXTRA_CA_CERTS and NODE_OPTIONS only when a process starts.
const common = {
  pool: "forks",
  // Loading the source and the SDKs takes longer than most files' tests do, so a worker keeps them from one file to the next.
  isolate: false,
  setupFiles: "test/support/between-files.ts",
  // More than CI has cores, since tests spend much of their time waiting for sweeps and servers.
  maxWorkers: 5,
  // These only end a test that hangs. On a slow machine, with every worker busy, the longest tests take over two minutes.
  testTimeout: 360_000,
  hookTimeout: 360_000,
  expect: { poll: { timeout: 120_000, interval: 50 } },
} as const;

const plugins = process.env.CI === "true" ? [failOnSkippedTests()] : [];

export default defineConfig({
  test: {
    maxWorkers: common.maxWorkers,
    sequence: { sequencer: LongestFirst },
    teardownTimeout: 30_000,
    globalSetup: "test/support/global-setup.ts",
    projects: PROJECTS.map((project, index) => ({
      plugins,
      test: { ...common, ...project, exclude: PROJECTS.slice(0, index).flatMap(({ include }) => include) },
    })),
  },
});
