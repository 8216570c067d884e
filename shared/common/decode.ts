// Buffer.from skips what it cannot decode, which would silently deliver other bytes than were meant.

/** Padded, standard base64, on one line or wrapped. Gives `undefined` for anything else. */
export function decodeBase64(text: string): Buffer | undefined {
  const joined = joinLines(text);
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined) ? Buffer.from(joined, "base64") : undefined;
}

/** Pairs of hex digits, on one line or wrapped. Gives `undefined` for anything else. */
export function decodeHex(text: string): Buffer | undefined {
  const joined = joinLines(text);
  return joined.length % 2 === 0 && /^[0-9A-Fa-f]*$/.test(joined) ? Buffer.from(joined, "hex") : undefined;
}

/** `trim` also drops a byte order mark. */
function joinLines(text: string): string {
  return text
    .split(/[\r\n]/)
    .map((line) => line.trim())
    .join("");
}
