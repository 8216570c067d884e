import { createHash } from "node:crypto";
import { chmod, open, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { EnvHttpProxyAgent, fetch, type Dispatcher, type Response } from "undici";
import { FleetsyncError } from "../../shared/common/errors.ts";
import { runProcess } from "../system/processes.ts";
import type { Release } from "./catalog.ts";

async function get(url: string, dispatcher: Dispatcher): Promise<Response> {
  const response = await fetch(url, { dispatcher }).catch((cause: unknown) => {
    throw new FleetsyncError("DownloadFailed", { problem: `${url} could not be reached.`, cause });
  });
  if (!response.ok) throw new FleetsyncError("DownloadFailed", { problem: `${url} answered ${response.status}.` });
  return response;
}

/** Reads `sha256sum` output, or a lone hash. */
function checksumOf(fileName: string, list: string): string | undefined {
  const lines = list.trim().split(/\r?\n/);
  for (const line of lines) {
    const [, hash, name] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?\s*$/i.exec(line) ?? [];
    if (hash && (name === undefined ? lines.length === 1 : basename(name) === fileName)) return hash.toLowerCase();
  }
  return undefined;
}

/** Returns the SHA-256 of what it saved. */
async function save(response: Response, path: string, onBytes: (received: number) => void): Promise<string> {
  const hash = createHash("sha256");
  const file = await open(path, "w");
  try {
    let received = 0;
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      hash.update(chunk);
      await file.appendFile(chunk);
      onBytes((received += chunk.length));
    }
  } finally {
    await file.close();
  }
  return hash.digest("hex");
}

async function downloadVerified(release: Release, path: string, onBytes: (received: number) => void): Promise<void> {
  const { url, checksumsUrl } = release;
  const dispatcher = new EnvHttpProxyAgent();
  try {
    const expected = checksumOf(basename(url), await (await get(checksumsUrl, dispatcher)).text());
    if (!expected) {
      throw new FleetsyncError("ChecksumMissing", { problem: `${checksumsUrl} has no checksum for ${basename(url)}.` });
    }
    if ((await save(await get(url, dispatcher), path, onBytes)) !== expected) {
      throw new FleetsyncError("ChecksumMismatch", { problem: `${url} does not match its published checksum.` });
    }
  } finally {
    await dispatcher.destroy();
  }
}

/** Downloads, verifies and unpacks a release in `directory`, and returns the program. */
export async function installFromRelease(
  release: Release,
  directory: string,
  onBytes: (received: number) => void,
): Promise<string> {
  const download = join(directory, basename(release.url));
  await downloadVerified(release, download, onBytes);
  const { member } = release;
  if (member) {
    const unpack = download.endsWith(".zip")
      ? { command: "unzip", args: ["-q", download, member] }
      : { command: "tar", args: ["-xzf", download, member] };
    await runProcess({ name: `Unpacking ${basename(download)}`, cwd: directory, ...unpack });
    await rm(download);
  }
  const program = member ? join(directory, member) : download;
  await chmod(program, 0o755);
  return program;
}
