import { FleetsyncError, hasCode } from "../../common/errors.ts";
import type { ClusterHttp } from "./cluster-http.ts";
import { countValues, replyTooLarge } from "./reply-budget.ts";

const MAX_PAGES = 100;
const LONGEST_LIST_MS = 60_000;
/** About what a parsed value takes beyond its text. */
const BYTES_PER_VALUE = 24;

export interface ListPage<Item> {
  items: Item[];
  /** The token of the next page, if there is one. */
  next: string | undefined;
  text: string;
}

/**
 * Every page of a list, or an error: a part of a list is never given, since what it lacks would count as absent.
 * `sizes` are the page sizes to ask for. Each further one is tried when a page of the one before is too large.
 */
export async function readPages<Item, Size>(
  http: ClusterHttp,
  sizes: readonly [Size, ...Size[]],
  readPage: (size: Size, token: string | undefined) => Promise<ListPage<Item>>,
): Promise<Item[]> {
  const deadline = http.runtime.monotonicMs() + LONGEST_LIST_MS;
  const pages: Item[][] = [];
  const tokens = new Set<string>();
  const sizesLeft = [...sizes];
  let revoked: FleetsyncError | undefined;
  const reservation = http.reserve((error) => {
    revoked = error;
    pages.length = 0;
  });

  async function readSmallEnough(token: string | undefined): Promise<ListPage<Item>> {
    try {
      return await readPage(sizesLeft[0] as Size, token);
    } catch (error) {
      if (!hasCode(error, "ClusterReplyTooLarge") || sizesLeft.length === 1) throw error;
      sizesLeft.shift();
      return readSmallEnough(token);
    }
  }

  /** Resolves to the token of the page after it. */
  async function addPage(token: string | undefined): Promise<string | undefined> {
    const { items, next, text } = await readSmallEnough(token);
    pages.push(items);
    if (next) reservation.grow(text.length + countValues(text) * BYTES_PER_VALUE);
    if (revoked) throw revoked;
    return next;
  }

  try {
    for (let token = await addPage(undefined); token; token = await addPage(token)) {
      if (tokens.has(token)) throw repeatedPage(http.name);
      tokens.add(token);
      if (pages.length >= MAX_PAGES || http.runtime.monotonicMs() > deadline) {
        throw replyTooLarge(http.name, `a list that had not ended after ${pages.length} pages`);
      }
    }
    return pages.flat();
  } finally {
    reservation.release();
  }
}

function repeatedPage(cluster: string): FleetsyncError {
  return new FleetsyncError("ClusterRequestFailed", {
    problem: `The cluster '${cluster}' answered with a list whose pages repeat.`,
    remedy: "Look for a proxy before it that caches replies or drops the query.",
    transient: true,
  });
}
