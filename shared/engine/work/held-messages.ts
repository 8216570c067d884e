import type { Settlement } from "../contract/backend-ports.ts";

/** Half of the fewest handlers that a host runs at once, which is `maxConcurrentCalls` in host.json. */
const MOST_HELD = 32;

/**
 * A message is held while its job runs, so that the queue delivers it again at once should the process die. But every
 * queue gives an instance only so many at a time, and jobs that wait for hung clusters would hold them all. So beyond a
 * few, the oldest message is completed while its job goes on. The job's row stays, and the tick would send it again.
 */
export class HeldMessages {
  readonly #held = new Set<() => void>();

  /** Resolves to how the job ended, or sooner to `complete`. */
  hold(ended: Promise<Settlement>): Promise<Settlement> {
    return new Promise((resolve, reject) => {
      const letGo = (): void => {
        this.#held.delete(letGo);
        resolve({ kind: "complete" });
      };
      this.#held.add(letGo);
      ended.finally(() => this.#held.delete(letGo)).then(resolve, reject);
      const [oldest] = this.#held;
      if (this.#held.size > MOST_HELD) oldest?.();
    });
  }
}
