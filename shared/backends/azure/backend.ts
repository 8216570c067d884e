import type { TokenCredential } from "@azure/core-auth";
import type { Logger } from "../../common/log.ts";
import type { Keyring, Subscription } from "../../engine/index.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Backend, Handlers } from "../backend.ts";
import { openServiceBus, type ServiceBus } from "./bus.ts";
import { readNotice, withNotices, type SendNotice } from "./dead-letters.ts";
import { REQUESTS_QUEUE, VAULT_EVENTS_QUEUE, WORK_QUEUE } from "./names.ts";
import { openTableStore } from "./store.ts";

export interface AzureBackendOptions {
  tables: string;
  serviceBus: string;
  keyring: Keyring;
  credential: () => TokenCredential;
  log: Logger;
}

export interface AzureBackend extends Backend {
  sendNotice: SendNotice;
}

export async function openAzureBackend(
  runtime: Runtime,
  { tables, serviceBus, keyring, credential, log }: AzureBackendOptions,
): Promise<AzureBackend> {
  const bus = openServiceBus(runtime, { target: serviceBus, credential, log });
  const store = await openTableStore(runtime, { target: tables, credential });
  return {
    store,
    queue: bus.queue,
    durableQueue: true,
    sinks: [bus.events],
    keyring,
    bus,
    sendNotice: bus.sendNotice,
    consume: (handlers) => consume(bus, handlers),
    async close() {
      await bus.close();
      await store.close();
    },
  };
}

function consume(bus: ServiceBus, handlers: Handlers): Subscription {
  const subscriptions = [
    bus.subscribe(WORK_QUEUE, async (delivery) => {
      const notice = readNotice(delivery.body);
      return notice ? { kind: "deadLetter", ...notice } : handlers.work(delivery);
    }),
    // A request may hold a credential, which a dead letter would keep for good.
    bus.subscribe(REQUESTS_QUEUE, withNotices(REQUESTS_QUEUE, handlers.requests, bus.sendNotice)),
    bus.subscribe(VAULT_EVENTS_QUEUE, handlers[VAULT_EVENTS_QUEUE]),
  ];
  return { drain: async () => void (await Promise.all(subscriptions.map((subscription) => subscription.drain()))) };
}
