/** For HTTP and queue bodies. It drops a byte order mark, and gives nothing for bytes that are not UTF-8. */
export function decodeUtf8(bytes: Uint8Array): string | undefined {
  return decode("utf-8", bytes);
}

/** For files, as editors and shells save them: UTF-8, or UTF-16 with its mark. Gives nothing for other bytes. */
export function decodeTextFile(bytes: Uint8Array): string | undefined {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString("hex");
  return decode({ fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8", bytes);
}

function decode(encoding: string, bytes: Uint8Array): string | undefined {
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
    .replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, " ")
    .trim();
  return line.length > limit ? `${line.slice(0, limit)}…` : line;
}

/** Controls, line breaks and direction marks, with which other people's text could repaint or reorder a screen. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Text as one harmless line. What is unsafe is shown as an escape, which JSON and quoted YAML also read back. */
export function plain(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
