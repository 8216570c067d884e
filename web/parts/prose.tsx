// The service writes its sentences for a terminal. These give them the form that a page can afford.
import type { ComponentChildren, VNode } from "preact";
import { localTime, shortVersion } from "../data/format.ts";

const VERSION_OR_TIME = /((?<![\w/-])[0-9a-f]{32}(?![\w/-])|\d{4}-\d\d-\d\dT[\d:.]+Z)/;
/** Its words go on until punctuation, or a word that begins the next sentence. */
const COMMAND =
  /(fleetsync (?:apply|cluster|diff|doctor|rollout|status|where)\b(?: (?![A-Z][a-z]* [a-z])(?:'[^']*'|[\w./-]*\w))*)/;

/** `pattern` has one group, around the whole of it. */
function marked(text: string, pattern: RegExp, mark: (found: string) => VNode): ComponentChildren {
  return text.split(pattern).map((part, index) => (index % 2 === 1 ? mark(part) : part));
}

/** With short versions, and times in the reader's zone. */
export function Prose({ text }: { text: string }): VNode {
  const shorten = (found: string): VNode => (
    <span title={found}>{found.endsWith("Z") ? localTime(found) : shortVersion(found)}</span>
  );
  return <>{marked(text, VERSION_OR_TIME, shorten)}</>;
}

/** Only for a remedy. A message may quote a tenant, whose words must not look like a command to run. */
export function Remedy({ text }: { text: string }): VNode {
  return (
    <>
      {marked(text, COMMAND, (command) => (
        <code class="command">{command}</code>
      ))}
    </>
  );
}
