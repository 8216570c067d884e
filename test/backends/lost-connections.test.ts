import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { openServiceBus } from "../../shared/backends/azure/bus.ts";
import { systemRuntime } from "../../shared/runtime/system.ts";
import { noCredential } from "./support.ts";
import { startServiceBus } from "../support/service-bus.ts";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

test("a connection that is cut while a message is being handled does not stay in memory", async () => {
  const sockets = { opened: 0, freed: 0 };
  const registry = new FinalizationRegistry(() => sockets.freed++);
  const remember = ({ socket }: any) => registry.register(socket, sockets.opened++);
  subscribe("net.client.socket", remember);
  onTestFinished(() => void unsubscribe("net.client.socket", remember));
  const standIn = await startServiceBus();
  const bus = openServiceBus(systemRuntime(), { target: standIn.connectionString, credential: noCredential });
  onTestFinished(() => bus.close().then(standIn.stop));
  const emptied = () => expect.poll(() => standIn.messages("work")).toEqual([]);
  bus.subscribe("work", async ({ deliveryCount }) => {
    if (deliveryCount === 1) {
      standIn.cutConnections();
      // Not `emptied`: vitest keeps the stack of a poll, and with it the message.
      while (standIn.messages("work").length > 0) await sleep(20);
    }
    return { kind: "complete" };
  });
  for (let cut = 0; cut < 4; cut++) {
    standIn.enqueue("work", {});
    await emptied();
  }
  expect(sockets.opened).toBeGreaterThan(4);
  const kept = () => {
    collectGarbage();
    return sockets.opened - sockets.freed;
  };
  await expect.poll(kept, { timeout: 10_000, interval: 300 }).toBeLessThanOrEqual(2);
});
