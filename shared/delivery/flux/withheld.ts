import type { ResourceContext } from "../../framework/define.ts";
import type { LiveObject } from "./plan.ts";
import { shownMessage, type FluxState } from "./status.ts";

const WITHHELD = "[withheld: this message may quote a credential that has since been replaced]";
/** Short, since there is one for each message. A collision only withholds a message too many. */
const DIGEST_LENGTH = 12;

/**
 * A former credential is no longer known, so it cannot be redacted. The messages that stood when it was replaced are
 * therefore withheld whole, for as long as they stand. Resolves to their keyed digests, and to a redactor that does so.
 */
export async function withholdStaleMessages(
  objects: readonly LiveObject[],
  { last, replaced, redact }: { last: FluxState; replaced: boolean; redact: (text: string) => string },
  context: ResourceContext,
): Promise<{ withheld?: string[]; redact: (text: string) => string }> {
  if (!replaced && !last.withheld) return { redact };
  const earlier = new Set(last.withheld);
  // What reads the same as it did while the former credential was known gives nothing away.
  const shown = new Set(last.status?.statuses.flatMap((each) => each.statusConditions.map(({ message }) => message)));
  const messages = objects.flatMap(({ status }) => status?.conditions ?? []).flatMap(({ message }) => message || []);
  const digests = new Map<string, string>();
  for (const message of new Set(messages)) {
    const digest = (await context.digest(`flux message ${message}`)).slice(-DIGEST_LENGTH);
    if (earlier.has(digest) || (replaced && !shown.has(shownMessage(message, redact)))) digests.set(message, digest);
  }
  if (digests.size === 0) return { redact };
  return { withheld: [...digests.values()], redact: (text) => (digests.has(text) ? WITHHELD : redact(text)) };
}
