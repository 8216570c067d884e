/** Text as editors and shells save it: UTF-8, or UTF-16 with its mark. Gives nothing for other bytes. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString("hex");
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Such text has no UTF-8 form: encoding it puts U+FFFD in that place. */
export function hasHalfSurrogate(text: string): boolean {
  return /\p{Surrogate}/u.test(text);
}

/** Another system's words, made fit for a message of ours: one line, no control characters, bounded. */
export function excerpt(text: string, limit = 500): string {
  const line = text
    .slice(0, limit * 2)
    .replace(/[\p{Cc}\s]+/gu, " ")
    .trim();
  return line.length > limit ? `${line.slice(0, limit)}…` : line;
}
