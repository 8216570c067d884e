// A hint is a signal from outside, such as Key Vault's event. Any caller may send any number, so they are made cheap.
import { LRUCache } from "lru-cache";
import { groupBy } from "../../common/collections.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { TokenBucket, type Rate } from "../../runtime/token-bucket.ts";
import { sleep } from "../../runtime/waiting.ts";
import type { Store } from "../contract/backend-ports.ts";
import type { Core } from "../store/core.ts";
import { newJob } from "../store/jobs.ts";
import { keys, wildcardTopicOf } from "../store/keys.ts";

/** How often one instance acts on hints about one topic. */
const HINT_RATE: Rate = { burst: 3, perSecond: 3 };
/** For more topics than this, those who watch a whole group look at all of it once, and not at each topic. */
const MOST_TOPICS_PER_WILDCARD = 50;
const WATCHES_PER_READ = 200;

/**
 * Stores a job for each topic that has a watcher. One that has none needs no job: a pass watches before it reads, so
 * whoever begins to watch after this look also reads after the change.
 */
export async function acceptHints(core: Core, given: readonly string[], correlationId: string): Promise<void> {
  const topics = [...new Set(given.map((topic) => topic.toLowerCase()))];
  const watched = await watchedAmong(core.store, topics);
  const unwatched = groupBy(
    topics.filter((topic) => !watched.has(topic)),
    wildcardTopicOf,
  );
  const wildcards = await watchedAmong(
    core.store,
    [...unwatched.keys()].filter((wildcard) => wildcard !== undefined),
  );
  const heardByWildcard = [...wildcards].flatMap((wildcard) => {
    const inGroup = unwatched.get(wildcard) ?? [];
    return inGroup.length > MOST_TOPICS_PER_WILDCARD ? [wildcard] : inGroup;
  });
  const jobs = [...watched, ...heardByWildcard].map((topic) =>
    newJob(core.runtime, { kind: "signal", topic, cause: core.runtime.randomUuid(), isHint: true }, { correlationId }),
  );
  await core.outbox.enqueue(jobs);
}

/** Walks the topics and the watch index side by side, so that thousands of topics cost a few reads. */
async function watchedAmong(store: Store, topics: readonly string[]): Promise<Set<string>> {
  const byPrefix = new Map(topics.map((topic) => [keys.watches(topic), topic]));
  const watched = new Set<string>();
  for (let open = [...byPrefix.keys()].sort(); open[0] !== undefined;) {
    const [first] = open;
    const limit = Math.min(open.length, WATCHES_PER_READ);
    const rows = await store.scan({ prefix: keys.allWatches, after: first, limit });
    for (const { key } of rows) {
      const topic = byPrefix.get(key.slice(0, first.length));
      if (topic !== undefined) watched.add(topic);
    }
    const reached = rows[limit - 1]?.key;
    open = reached === undefined ? [] : open.filter((prefix) => prefix > reached);
  }
  return watched;
}

/** Has the hints about one topic that come faster than `HINT_RATE` share their work. */
export class HintGathering {
  readonly #runtime: Runtime;
  readonly #topics = new LRUCache<string, { bucket: TokenBucket; planned?: Promise<void> }>({ max: 2000 });

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /**
   * Resolves once work has ended that began after this call, to whether it was the caller's own. Each hint's job stays
   * stored until then, so a crash loses none.
   */
  async actOn(topic: string, work: () => Promise<void>): Promise<boolean> {
    const entry = this.#topics.get(topic) ?? { bucket: new TokenBucket(this.#runtime, HINT_RATE) };
    this.#topics.set(topic, entry);
    if (entry.planned) return entry.planned.then(() => false);
    const waitMs = entry.bucket.waitMs();
    entry.bucket.take();
    if (waitMs === 0) return work().then(() => true);
    entry.planned = sleep(this.#runtime, waitMs).then(() => {
      entry.planned = undefined;
      return work();
    });
    return entry.planned.then(() => true);
  }
}
