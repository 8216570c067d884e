import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import Database from "libsql";
import { FleetsyncError } from "../../common/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/** Of the file's tables. What the rows hold has a version of its own, which the engine keeps. */
const FORMAT_VERSION = 1;
const BUSY_TIMEOUT_MS = 10_000;
const SCHEMA =
  "CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY NOT NULL, etag TEXT NOT NULL, value TEXT NOT NULL)";

/** Opens the file, or makes it, ready for durable writes by several processes. To be read only, it must exist. */
export function openDatabase(runtime: Runtime, file: string, { readOnly = false } = {}): Database.Database {
  // An absolute path, because libsql reads some relative ones as URLs.
  const path = resolve(file);
  let database: Database.Database | undefined;
  try {
    if (!readOnly) createPrivately(path);
    database = new Database(path);
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    const version = readFormatVersion(database);
    if (version > FORMAT_VERSION) throw formatTooNew(path, version);
    if (readOnly) {
      database.exec("PRAGMA query_only = ON");
      return database;
    }
    switchToWal(runtime, database);
    database.exec("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216");
    // A rollout reads each target several times, and the default cache of 2 MB holds only some hundreds. All of it
    // is resident, and the system caches the file too, so more costs memory and saves little.
    database.exec("PRAGMA cache_size = -8192");
    if (version === 0) database.exec(`BEGIN IMMEDIATE; ${SCHEMA}; PRAGMA user_version = ${FORMAT_VERSION}; COMMIT`);
    return database;
  } catch (error) {
    database?.close();
    throw error instanceof FleetsyncError ? error : storeUnavailable(path, error);
  }
}

export function storeUnavailable(file: string, cause: unknown): FleetsyncError {
  const code = codeOf(cause);
  return new FleetsyncError("StoreUnavailable", {
    problem: `The store '${file}' cannot be used (${code}).`,
    remedy: remedyFor(code),
    transient: true,
    cause,
  });
}

function remedyFor(code: string): string {
  if (/FULL|ENOSPC|EDQUOT|IOERR/.test(code)) return "Check that its disk has free space; nothing accepted is lost.";
  if (/BUSY|LOCKED/.test(code)) return "Another process is holding it locked; try again.";
  if (/NOTADB|CORRUPT/.test(code)) return "It is damaged or is not fleetsync's; restore it from a backup.";
  return "Check that this user may read and write the file and its directory.";
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code || "unknown error";
}

/** SQLite gives its journal files the mode of this one. */
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // Never open a file that exists: closing it would drop every lock that this process holds on it.
    writeFileSync(path, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
    chmodSync(path, 0o600);
  }
}

function readFormatVersion(database: Database.Database): number {
  return (database.prepare("PRAGMA user_version").get() as { user_version: number }).user_version;
}

/**
 * When two processes switch a new file at once, SQLite refuses one at once, whatever the busy timeout. It is retried
 * here because no engine runs yet.
 */
function switchToWal(runtime: Runtime, database: Database.Database): void {
  const deadlineMs = runtime.monotonicMs() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      database.exec("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!codeOf(error).startsWith("SQLITE_BUSY") || runtime.monotonicMs() > deadlineMs) throw error;
    }
  }
}

function formatTooNew(path: string, version: number): FleetsyncError {
  return new FleetsyncError("StoredFormatTooNew", {
    problem: `The store '${path}' has format ${version}, and this fleetsync reads formats up to ${FORMAT_VERSION}.`,
    remedy: "Upgrade fleetsync, or choose another data directory.",
  });
}
