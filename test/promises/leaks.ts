import { createHash } from "node:crypto";
import { groupBy } from "../../shared/common/collections.ts";
import type { History } from "./history.ts";
import type { Violation } from "./violation.ts";

/** A hash is often cut short, so only this much of it is looked for. */
const HASH_CHARS = 12;
/** The access tokens that the service gets from Entra are not known here, but their shape is. */
const JWT = /eyJ[\w-]{10,}\.eyJ[\w-]{10,}\./;

/** No value or credential is in a store, a message, an event, a log or a reply, in any form. */
export function* checkLeaks({ versions, credentials, texts }: History): Generator<Violation> {
  const secrets = [
    ...versions.map(({ secret, serial, value }) => [`${secret} v${serial}`, value]),
    ...Object.entries(credentials),
  ];
  const search = searcher(
    secrets.flatMap(([name, secret]) => formsOf(secret).map(([form, text]) => ({ text, label: `${name} (${form})` }))),
  );
  for (const [where, found] of Object.entries(texts)) {
    const labels = new Set([...found].flatMap((text) => [...search(text), ...(JWT.test(text) ? ["a JWT"] : [])]));
    for (const label of labels) yield { rule: "leak", message: `Found in ${where}: ${label}.` };
  }
}

function formsOf(secret: string): [form: string, text: string][] {
  const bytes = Buffer.from(secret);
  const hashes = ["md5", "sha1", "sha256", "sha512"].flatMap((algorithm) =>
    [secret, bytes.toString("base64"), JSON.stringify(secret)].flatMap((input) =>
      (["hex", "base64", "base64url"] as const).map((encoding): [string, string] => [
        algorithm,
        createHash(algorithm).update(input).digest(encoding).slice(0, HASH_CHARS),
      ]),
    ),
  );
  // Inside a longer text, base64 depends on where the secret starts, and its last letters on what follows.
  const base64 = [0, 1, 2].flatMap((skip) =>
    (["base64", "base64url"] as const).map((encoding): [string, string] => [
      "base64",
      bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString(encoding),
    ]),
  );
  return [
    ["plain", secret],
    ["URL-encoded", encodeURIComponent(secret)],
    ["hex", bytes.toString("hex")],
    ["hex", bytes.toString("hex").toUpperCase()],
    ["bytes", bytes.join(",")],
    ...base64,
    ...hashes,
  ];
}

/** One walk through a text for all the needles, since a walk for each of thousands would take minutes. */
function searcher(needles: { text: string; label: string }[]) {
  // A rolling hash of the last six characters: each shifts the older ones by three bits, until they fall off.
  const roll = (hash: number, text: string, at: number) => ((hash << 3) ^ text.charCodeAt(at)) & 0x3ffff;
  const isKnown = new Uint8Array(0x40000);
  const hashOf = ({ text }: { text: string }) => [0, 1, 2, 3, 4, 5].reduce((hash, at) => roll(hash, text, at), 0);
  const byHash = groupBy(needles, hashOf);
  for (const hash of byHash.keys()) isKnown[hash] = 1;
  return (text: string) => {
    const labels: string[] = [];
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = roll(hash, text, at);
      if (!isKnown[hash] || at < 5) continue;
      for (const needle of byHash.get(hash)!) if (text.startsWith(needle.text, at - 5)) labels.push(needle.label);
    }
    return labels;
  };
}
