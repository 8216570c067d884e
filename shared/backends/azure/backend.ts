import type { TokenCredential } from "@azure/core-auth";
import type { Logger } from "../../common/log.ts";
import type { Keyring } from "../../engine/ports.ts";
import type { Backend } from "../backend.ts";
import { openServiceBus } from "./bus.ts";
import { WORK_QUEUE } from "./names.ts";
import { openTableStore } from "./store.ts";

export interface AzureBackendOptions {
  tables: string;
  serviceBus: string;
  keyring: Keyring;
  credential: () => TokenCredential;
  log: Logger;
}

export async function openAzureBackend({
  tables,
  serviceBus,
  keyring,
  credential,
  log,
}: AzureBackendOptions): Promise<Backend> {
  const bus = openServiceBus({ target: serviceBus, credential, log });
  const store = await openTableStore({ target: tables, credential });
  return {
    store,
    queue: bus.queue,
    durableQueue: true,
    sinks: [bus.events],
    keyring,
    consume: ({ work }) => bus.subscribe(WORK_QUEUE, work),
    async close() {
      await bus.close();
      await store.close();
    },
  };
}
