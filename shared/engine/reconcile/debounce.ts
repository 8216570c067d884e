import { setTimeout as sleep } from "node:timers/promises";

/** A signal that waits holds its message, so no resource can ask for more than this. */
const LONGEST_PAUSE_MS = 2000;

/** Gathers the signals of a topic that reach a resource soon after a costly pass into one further pass. */
export class Pauses {
  readonly #pauses = new Map<string, { ended: Promise<unknown>; awaited: boolean }>();

  begin(uid: string, { topic, forMs }: { topic: string; forMs: number }): void {
    const key = `${uid} ${topic.toLowerCase()}`;
    if (this.#pauses.has(key)) return;
    const ended = sleep(Math.min(forMs, LONGEST_PAUSE_MS)).then(() => this.#pauses.delete(key));
    this.#pauses.set(key, { ended, awaited: false });
  }

  /**
   * Resolves to whether a signal needs a pass of its own. The first of a pause waits it out. The others need none,
   * since the first one's job stays stored until a pass has ended that began after them.
   */
  async admit(uid: string, topic: string): Promise<boolean> {
    const pause = this.#pauses.get(`${uid} ${topic}`);
    if (!pause) return true;
    if (pause.awaited) return false;
    pause.awaited = true;
    await pause.ended;
    return true;
  }
}
