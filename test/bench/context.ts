import { startKubernetes, type Cluster } from "../../sandbox/kubernetes.ts";
import type { Built } from "../support/build.ts";
import type { TestbedTls } from "../support/testbed.ts";
import { createWorld, type World, type WorldOptions } from "../support/world.ts";
import type { Figure } from "./figures.ts";

/** What a benchmark is given. All that it starts through this is stopped when it ends. */
export interface Bench {
  built: Built;
  tls: TestbedTls;
  /** Three real API servers, started at the first call. They are new, so no benchmark pays for another's objects. */
  clusters(): Promise<[Cluster, Cluster, Cluster]>;
  createWorld(options?: Omit<WorldOptions, "tls" | "bin">): Promise<World>;
  /** Adds a row to the table. */
  report(figure: Figure): void;
  /** Says what is going on, on standard error. */
  progress(message: string): void;
  /** Runs when the benchmark ends, the last first. */
  defer(cleanUp: () => unknown): void;
}

export type Benchmark = (bench: Bench) => Promise<void>;

type Given = Pick<Bench, "built" | "tls" | "report"> & { name: string };

export async function runBenchmark(benchmark: Benchmark, { name, built, tls, report }: Given) {
  const cleanUps: (() => unknown)[] = [];
  const defer = (cleanUp: () => unknown) => void cleanUps.unshift(cleanUp);
  const progress = (message: string) => console.error(`${name}: ${message}`);
  let clusters: ReturnType<Bench["clusters"]> | undefined;

  async function startClusters() {
    progress("starting three API servers");
    const kubernetes = await startKubernetes(["east", "west", "north"]);
    defer(kubernetes.stop);
    return kubernetes.clusters as [Cluster, Cluster, Cluster];
  }

  try {
    await benchmark({
      built,
      tls,
      report,
      progress,
      defer,
      clusters: () => (clusters ??= startClusters()),
      async createWorld(options) {
        const world = await createWorld({ ...options, tls, bin: built.bin });
        defer(world.stop);
        return world;
      },
    });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
