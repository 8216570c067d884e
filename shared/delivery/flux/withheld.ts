import type { ResourceContext } from "../../framework/define.ts";
import type { LiveObject } from "./plan.ts";
import { shownMessage, type FluxState } from "./status.ts";

const WITHHELD = "[withheld: this message may quote a credential that has since been replaced]";
/** Short, since there is one for each message. A collision only withholds a message too many. */
const DIGEST_LENGTH = 12;

/**
 * Flux's messages may quote a credential, and are redacted by searching for it. A credential that has been replaced is
 * no longer known, so the messages that were on the objects at that moment are hidden entirely, until Flux changes
 * them. Resolves to their keyed digests, to be stored, and to a redactor that hides them.
 */
export async function withholdStaleMessages(
  objects: readonly LiveObject[],
  { last, replaced, redact }: { last: FluxState; replaced: boolean; redact: (text: string) => string },
  context: ResourceContext,
): Promise<{ withheld?: string[]; redact: (text: string) => string }> {
  if (!replaced && !last.withheld) return { redact };
  const earlier = new Set(last.withheld);
  // A message that reads the same as when it was redacted with the old credential does not contain that credential.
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
