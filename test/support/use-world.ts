import { afterAll, beforeAll, inject, onTestFailed, onTestFinished } from "vitest";
import { createWorld, type World, type WorldOptions } from "./world.ts";

type Options = Omit<WorldOptions, "tls" | "bin">;

const create = (options: Options) => createWorld({ ...options, tls: inject("tls"), bin: inject("built").bin });

/** A world for the running test alone. */
export async function startWorld(options: Options = {}): Promise<World> {
  const world = await create(options);
  onTestFailed(() =>
    console.error(
      world
        .log()
        .split("\n")
        .filter((line) => !line.includes('"level":"info"'))
        .slice(-15)
        .join("\n"),
    ),
  );
  onTestFinished(world.stop);
  return world;
}

/** A world for all the tests of a file or a suite. It is filled in before the first of them. */
export function useWorld(options: Options = {}): World {
  const world = {} as World;
  beforeAll(async () => void Object.assign(world, await create(options)));
  afterAll(() => world.stop?.());
  return world;
}
