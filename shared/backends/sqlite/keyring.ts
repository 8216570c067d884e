import { createHash } from "node:crypto";
import { chmodSync, closeSync, existsSync, fsyncSync, linkSync, mkdirSync, openSync } from "node:fs";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { FleetsyncError } from "../../common/errors.ts";
import { MIN_KEY_LENGTH, type Keyring, type SealingKey } from "../../engine/index.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/**
 * Sealing keys in a text file, one a line, which is made when it is missing. The last line is the current key, so
 * appending a line and restarting rotates it.
 */
export function openFileKeyring(runtime: Runtime, file: string, { readOnly = false } = {}): Keyring {
  let keys = readKeys(runtime, file, { readOnly });
  return {
    async current() {
      return keys.current;
    },
    async byId(id) {
      // Another process on the same store may have restarted with a newer key.
      if (!keys.byId.has(id)) keys = readKeys(runtime, file, { readOnly: true });
      const key = keys.byId.get(id);
      if (key) return key;
      throw unavailable(file, `has no key with the id '${id}'`, "Put back the line that was removed or changed.");
    },
  };
}

function readKeys(
  runtime: Runtime,
  file: string,
  { readOnly }: { readOnly: boolean },
): { current: SealingKey; byId: Map<string, SealingKey> } {
  let text: string;
  try {
    if (!readOnly && !existsSync(file)) createKeyFile(runtime, file);
    text = decode(readFileSync(file));
    if (!readOnly) keepPrivate(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw unavailable(file, `cannot be used (${code})`, "Check the file's permissions and its disk's free space.");
  }
  const keys = text.split(/\r\n?|\n/).flatMap((line, index) => parseLine(file, line, index + 1));
  const current = keys.at(-1);
  if (!current) throw unavailable(file, "holds no key", "Restore it, or delete it if nothing has been sealed yet.");
  return { current, byId: new Map(keys.map((key) => [key.id, key])) };
}

function parseLine(file: string, line: string, lineNumber: number): SealingKey[] {
  const secret = line.trim();
  if (secret === "") return [];
  if (secret.length < MIN_KEY_LENGTH) {
    const problem = `has a key of fewer than ${MIN_KEY_LENGTH} characters on line ${lineNumber}`;
    throw unavailable(file, problem, "Make one with 'openssl rand -base64 32'.");
  }
  return [{ id: createHash("sha256").update(`fleetsync key id\n${secret}`).digest("hex").slice(0, 16), secret }];
}

/**
 * Windows PowerShell saves text as UTF-16. Both decoders drop the byte order mark. This is part of the stored format,
 * and so is not `decodeTextFile`: any other reading of the same bytes would give another key.
 */
function decode(bytes: Buffer): string {
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
}

function keepPrivate(file: string): void {
  const stats = statSync(file);
  if ((stats.mode & 0o077) === 0) return;
  try {
    chmodSync(file, 0o600);
  } catch {
    // A read-only mount, or another owner's file: whoever put it there has chosen its mode.
  }
}

/** A link appears whole, and fails if the name is taken, so racing processes all read the winner's key. */
function createKeyFile(runtime: Runtime, file: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${runtime.randomUuid()}.tmp`;
  const secret = runtime.randomBytes(32).toString("base64url");
  try {
    writeFileSync(draft, `${secret}\n`, { mode: 0o600, flag: "wx", flush: true });
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  syncDirectory(dirname(file));
}

/** Without this a power cut could lose the file's name, and with it everything sealed since. */
function syncDirectory(directory: string): void {
  if (process.platform === "win32") return;
  const descriptor = openSync(directory, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function unavailable(file: string, problem: string, remedy: string): FleetsyncError {
  return new FleetsyncError("SealingKeyUnavailable", {
    problem: `The sealing key file '${file}' ${problem}.`,
    remedy,
    status: 503,
  });
}
