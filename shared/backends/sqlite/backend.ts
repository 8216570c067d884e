import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Keyring } from "../../engine/index.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Backend } from "../backend.ts";
import { openFileKeyring } from "./keyring.ts";
import { LocalQueue } from "./queue.ts";
import { openSqliteStore } from "./store.ts";

export const DATABASE_FILE = "fleetsync.db";
export const KEY_FILE = "sealing.key";

/** Everything in one directory. Given a vault's keyring, a key file there serves only to open what it sealed. */
export function openSqliteBackend(runtime: Runtime, directory: string, vaultKeyring: Keyring | undefined): Backend {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const store = openSqliteStore(runtime, join(directory, DATABASE_FILE));
  const queue = new LocalQueue(runtime);
  const keyFile = join(directory, KEY_FILE);
  return {
    store,
    queue,
    durableQueue: false,
    sinks: [],
    keyring: vaultKeyring ? withFormerFile(runtime, vaultKeyring, keyFile) : openFileKeyring(runtime, keyFile),
    consume: ({ work }) => queue.subscribe(work),
    close: () => store.close(),
  };
}

export function withFormerFile(runtime: Runtime, keyring: Keyring, keyFile: string): Keyring {
  if (!existsSync(keyFile)) return keyring;
  const former = openFileKeyring(runtime, keyFile, { readOnly: true });
  return { current: () => keyring.current(), byId: (id) => former.byId(id).catch(() => keyring.byId(id)) };
}
