// What a filter box matches: the words on the screen, and an id only when it is clearly meant.

/** A GUID, a version or a hash. */
const ID = /\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,})\b/g;
/** Shorter terms, such as `db` or `cafe`, turn up in ids by chance. */
const SHORTEST_ID_TERM = 5;

type Texts = readonly (string | undefined)[];

/**
 * Each word of the search must be a part of something that is `shown`. What is `behind` the screen, such as a namespace
 * or a whole version, matches only in full, or an id by its beginning.
 */
export function matcherOf(search: string): (shown: Texts, behind?: Texts) => boolean {
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (terms.length === 0) return () => true;
  return (shown, behind = []) => {
    const text = shown.join("\n").toLowerCase();
    const withoutIds = text.replace(ID, "\n");
    const hidden = behind.map((each) => each?.toLowerCase() ?? "");
    return terms.every((term) => {
      if (hidden.includes(term)) return true;
      if (term.length < SHORTEST_ID_TERM) return withoutIds.includes(term);
      return text.includes(term) || hidden.some((each) => each.match(ID)?.[0] === each && each.startsWith(term));
    });
  };
}
