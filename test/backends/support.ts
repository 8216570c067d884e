import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { CloudEvent, Store, Write } from "../../shared/engine/contract/backend-ports.ts";

export function temporaryFile(name: string) {
  const directory = mkdtempSync(join(tmpdir(), "fleetsync-backend-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return join(directory, name);
}

export function noCredential(): never {
  throw new Error("A key was given, so no credential should be asked for.");
}

export const put = (key: string, value: unknown = key): Write => ({ kind: "put", key, value });
export const remove = (key: string): Write => ({ kind: "delete", key });

export const numberedKeys = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, index) => prefix + String(index).padStart(5, "0"));

export async function fill(store: Store, keys: string[]) {
  for (let at = 0; at < keys.length; at += 100) await store.commit(keys.slice(at, at + 100).map((key) => put(key)));
}

export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export const cloudEvent = (id: string, data: Record<string, unknown> = { status: "Succeeded" }): CloudEvent => ({
  specversion: "1.0",
  id,
  source: "/fleetsync",
  type: "Microsoft.Resources.ResourceWriteSuccess",
  subject: "/subscriptions/s/resourceGroups/g",
  time: "2026-12-01T10:00:00.000Z",
  datacontenttype: "application/json",
  data,
});
