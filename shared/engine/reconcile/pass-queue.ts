import { endedOrAfter } from "../../common/collections.ts";
import type { PassGroup } from "./pass-context.ts";

/** Two passes on one resource are safe but wasteful, so the second gives the first this long to end. */
const COURTESY_MS = 2000;

interface Turn {
  ended: Promise<void>;
  uid?: string;
  /** Set until the pass begins. */
  waiting?: PassGroup;
}

/** Lines up one process's passes on the same resource. It saves work, and nothing's safety rests on it. */
export class Turns {
  readonly #last = new Map<string, Turn>();

  async take(
    { key, uid }: { key: string; uid?: string },
    group: PassGroup,
    run: (group: PassGroup) => Promise<void>,
  ): Promise<void> {
    const earlier = this.#last.get(key);
    // A pass that has not begun will see all that a further signal of its topic is about, so a burst costs two.
    if (earlier?.waiting && earlier.uid === uid && group.topic !== undefined && earlier.waiting.topic === group.topic) {
      earlier.waiting.causeSeenAt = Math.max(earlier.waiting.causeSeenAt, group.causeSeenAt);
      return earlier.ended;
    }
    const joint = { ...group };
    const turn: Turn = earlier
      ? {
          uid,
          waiting: joint,
          ended: endedOrAfter(earlier.ended, COURTESY_MS).then(() => {
            turn.waiting = undefined;
            return run(joint);
          }),
        }
      : { ended: run(joint) };
    this.#last.set(key, turn);
    try {
      await turn.ended;
    } finally {
      if (this.#last.get(key) === turn) this.#last.delete(key);
    }
  }
}
