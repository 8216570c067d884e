import { setTimeout as sleep } from "node:timers/promises";
import type { Instance, World } from "../support/world.ts";
import type { History } from "../promises/history.ts";

const START_ATTEMPTS = 40;

export type Supervised = Awaited<ReturnType<typeof supervise>>;

/** One instance through all its lives. An end that nobody asked for is recorded as a crash. */
export async function supervise(world: World, history: History, name: string, env: Record<string, string>) {
  let running: Instance;
  let isEnding = false;

  /** A start fails while the store or the vault does, and is tried again, as a platform would. */
  async function start() {
    for (let attempt = 1; ; attempt++) {
      try {
        running = await world.start(env);
        break;
      } catch (error) {
        if (attempt === START_ATTEMPTS) throw error;
        await sleep(1000);
      }
    }
    isEnding = false;
    const { exited, logTail } = running;
    void exited.then((how) => isEnding || history.crashes.push(`The instance ${name} ended (${how}): ${logTail()}`));
  }

  function kill() {
    isEnding = true;
    return running.stop("SIGKILL");
  }

  await start();
  return { name, start, kill, api: () => running.api, signal: (signal: string) => process.kill(running.pid!, signal) };
}
