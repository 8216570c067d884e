import { setTimeout as sleep } from "node:timers/promises";
import { app, trigger, type InvocationContext } from "@azure/functions";
import { readNotice, withNotices } from "../shared/backends/azure/dead-letters.ts";
import { decodeBody, redeliveryPauseMs } from "../shared/backends/azure/deliveries.ts";
import { QUEUE_NAMES, TRIGGER_CONNECTION, WORK_QUEUE } from "../shared/backends/azure/names.ts";
import type { QueueName } from "../shared/backends/backend.ts";
import { log, safeToThrow, service } from "./service.ts";

/** A function can only complete its message, by returning, or abandon it, by throwing. */
async function receive(queue: QueueName, message: unknown, context: InvocationContext): Promise<void> {
  const body = decodeBody(message);
  const deliveryCount = Number(context.triggerMetadata?.deliveryCount ?? 1);
  const notice = queue === WORK_QUEUE && readNotice(body);
  // Abandoned until Service Bus itself dead-letters it.
  if (notice) throw new Error("This notice of a refused message is on its way to the dead-letter queue.");
  try {
    const { handlers, backend } = await service();
    await withNotices(queue, handlers[queue], backend.sendNotice)({ body, deliveryCount });
  } catch (error) {
    log.warn("A message will be delivered again.", { queue, deliveryCount, error });
    await sleep(redeliveryPauseMs(deliveryCount));
    throw safeToThrow(error);
  }
}

for (const queueName of QUEUE_NAMES) {
  app.generic(`queue-${queueName}`, {
    // As bytes, so that a body which is not the JSON it claims to be is refused here, once, and not by the host.
    trigger: trigger.generic({
      type: "serviceBusTrigger",
      connection: TRIGGER_CONNECTION,
      queueName,
      dataType: "binary",
    }),
    handler: (message: unknown, context: InvocationContext) => receive(queueName, message, context),
  });
}
