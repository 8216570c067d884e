import type { Runtime } from "../../runtime/runtime.ts";
import { endedOrAfter } from "../../runtime/waiting.ts";
import type { Store } from "../contract/backend-ports.ts";
import { commitInOrder } from "../store/rows.ts";

/** A job keeps its place in its lane until its row is gone, so one commit that hangs must not hold up the next. */
const LONGEST_WAIT_MS = 500;

/** Deletes the rows of finished jobs. Those that finish while one such commit is under way share the next. */
export class JobRemovals {
  readonly #runtime: Runtime;
  readonly #store: Store;
  #underWay: Promise<void> | undefined;
  #next: { keys: Set<string>; removed: Promise<void> } | undefined;

  constructor(runtime: Runtime, store: Store) {
    this.#runtime = runtime;
    this.#store = store;
  }

  remove(key: string): Promise<void> {
    if (!this.#next) {
      if (!this.#underWay) return this.#commit([key]);
      const keys = new Set<string>();
      const removed = endedOrAfter(this.#runtime, this.#underWay, LONGEST_WAIT_MS).then(() => {
        this.#next = undefined;
        return this.#commit([...keys]);
      });
      this.#next = { keys, removed };
    }
    this.#next.keys.add(key);
    return this.#next.removed;
  }

  #commit(keys: readonly string[]): Promise<void> {
    const writes = keys.map((key) => ({ kind: "delete", key }) as const);
    const removed = commitInOrder(this.#store, writes).finally(() => {
      if (this.#underWay === removed) this.#underWay = undefined;
    });
    return (this.#underWay = removed);
  }
}
