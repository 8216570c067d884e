import { setTimeout as sleep } from "node:timers/promises";
import type { KeyVault } from "./key-vault.ts";

const RETRY_DELAYS_MS = [1000, 10_000, 30_000];
const ANSWER_WITHIN_MS = 30_000;

export interface Webhook {
  url: string;
  token: string;
}

/** A stand-in for an Event Grid subscription: it posts the event of each new version. Returns a function that ends it. */
export function deliverVaultEvents(vault: KeyVault, webhook: Webhook): () => void {
  const ended = new AbortController();
  const unsubscribe = vault.onNewVersion(({ name, version }) => {
    // An event that is given up on is lost, as it can be in Azure, and the sweep makes up for it.
    deliver(webhook, vault.newVersionEvent(name, version), ended.signal).catch(() => undefined);
  });
  return () => {
    unsubscribe();
    ended.abort();
  };
}

async function deliver(webhook: Webhook, event: object, ended: AbortSignal): Promise<void> {
  if (await post(webhook, event)) return;
  for (const delayMs of RETRY_DELAYS_MS) {
    await sleep(delayMs, undefined, { signal: ended });
    if (await post(webhook, event)) return;
  }
}

/** Whether the handler has given its last word. */
async function post({ url, token }: Webhook, event: object): Promise<boolean> {
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", "aeg-event-type": "Notification" },
    body: JSON.stringify([event]),
    signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
  }).catch(() => undefined);
  await response?.body?.cancel();
  return response !== undefined && response.status < 500;
}
