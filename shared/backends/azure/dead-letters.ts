import { z } from "zod";
import type { MessageHandler } from "../../engine/index.ts";
import type { QueueName } from "../backend.ts";

const Notice = z.object({ queue: z.string(), reason: z.string(), description: z.string() });
const NoticeMessage = z.object({ deadLetter: Notice });

/**
 * Stands in for a message that should be a dead letter and cannot be. It travels on `work`, where no host accepts it,
 * so it ends among that queue's dead letters and raises the same alert. It holds nothing of the message's body.
 */
export type Notice = z.output<typeof Notice>;
export type SendNotice = (notice: Notice) => Promise<void>;

export function readNotice(body: unknown): Notice | undefined {
  return NoticeMessage.safeParse(body).data?.deadLetter;
}

/** Completes what the handler would dead-letter, and sends a notice in its place. */
export function withNotices(queue: QueueName, handler: MessageHandler, send: SendNotice): MessageHandler {
  return async (delivery) => {
    const settlement = await handler(delivery);
    if (settlement.kind === "deadLetter") {
      await send({ queue, reason: settlement.reason, description: settlement.description });
    }
    return { kind: "complete" };
  };
}
