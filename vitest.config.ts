import { defineConfig } from "vitest/config";
import { failOnSkippedTests } from "./test/support/testbed-skips.ts";

const needServers = "test/**/*.servers.test.ts";

// Forks, because Node reads NODE_EXTRA_CA_CERTS and NODE_OPTIONS only when a process starts.
const common = {
  pool: "forks",
  // More than CI has cores, since tests spend much of their time waiting for sweeps and servers.
  maxWorkers: 3,
  testTimeout: 120_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 50 } },
} as const;

const plugins = process.env.CI === "true" ? [failOnSkippedTests()] : [];

export default defineConfig({
  test: {
    maxWorkers: common.maxWorkers,
    teardownTimeout: 30_000,
    globalSetup: "test/support/global-setup.ts",
    projects: [
      { plugins, test: { ...common, name: "light", include: ["test/**/*.test.ts"], exclude: [needServers] } },
      {
        plugins,
        test: {
          ...common,
          name: "servers",
          include: [needServers],
          globalSetup: "test/support/global-setup-servers.ts",
        },
      },
    ],
  },
});
