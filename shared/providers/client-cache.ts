import { LRUCache } from "lru-cache";
import type { ResourceContext } from "../framework/define.ts";
import { perService } from "./ports.ts";

/** A client that nobody uses, such as one with a replaced credential, leaves memory after this. */
const IDLE_MS = 30 * 60_000;

/** Gives the client kept under a key, which must change whenever the address or the credential does. */
export type ClientCache<Client> = (
  context: ResourceContext,
  key: string,
  open: () => Promise<Client>,
) => Promise<Client>;

/** Keeps clients, and so their connections, between passes. A failure to open one is not kept. */
export function clientCache<Client>(): ClientCache<Client> {
  const cacheOf = perService(
    () => new LRUCache<string, Promise<Client>>({ max: 5000, ttl: IDLE_MS, ttlAutopurge: true, updateAgeOnGet: true }),
  );
  return ({ ports }, key, open) => {
    const cache = cacheOf(ports);
    const kept = cache.get(key);
    if (kept) return kept;
    const opening = open();
    cache.set(key, opening);
    opening.catch(() => cache.delete(key));
    return opening;
  };
}
