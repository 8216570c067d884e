import { z } from "zod";
import { asFleetsyncError, type FleetsyncError } from "../common/errors.ts";
import { checkShape, isObject, jsonBytes } from "../common/json.ts";
import type { Logger } from "../common/log.ts";
import { validate } from "../common/validate.ts";
import { tooLarge, type Engine, type MessageHandler } from "../engine/index.ts";
import { refusalOf } from "./refusals.ts";

export const MAX_EVENT_BATCH_BYTES = 1024 * 1024;

/** An event of either schema. `field` is how an error names it. */
export interface InboundEvent {
  type: string;
  source?: string;
  data: unknown;
  field: string;
}

/** The topics that an event is a hint about: none for a type that is not understood. Throws a 400 for a bad one. */
export type TopicsOf = (event: InboundEvent) => string[];

const data = z.unknown().optional();
const CloudEvent = z.object({ type: z.string(), source: z.string().nullish(), data });
const GridEvent = z.object({ eventType: z.string(), topic: z.string().nullish(), data });
const Validation = z.object({ validationCode: z.string().max(1000) });

function readEvent(item: unknown, field: string): InboundEvent {
  if (isObject(item) && "specversion" in item) {
    const event = validate(CloudEvent, item, field);
    return { type: event.type, source: event.source ?? undefined, data: event.data, field };
  }
  const event = validate(GridEvent, item, field);
  return { type: event.eventType, source: event.topic ?? undefined, data: event.data, field };
}

/**
 * Takes one event or a batch, and resolves once the work is durable. A bad event is reported only after the good
 * ones beside it have been acted on, because Event Grid does not send a refused batch again.
 */
export async function receiveEvents(
  { engine, topicsOf }: { engine: Engine; topicsOf: TopicsOf },
  body: unknown,
  correlationId: string,
): Promise<{ validationResponse?: string }> {
  const topics: string[] = [];
  let validationResponse: string | undefined;
  let firstFault: FleetsyncError | undefined;
  for (const [index, item] of (Array.isArray(body) ? body : [body]).entries()) {
    // Once there is a fault to report, what cannot be an event is not worth the cost of describing.
    if (firstFault && !(isObject(item) && isObject(item.data) && (item.eventType ?? item.type))) continue;
    try {
      const event = readEvent(item, Array.isArray(body) ? `events[${index}]` : "event");
      if (event.type === "Microsoft.EventGrid.SubscriptionValidationEvent") {
        validationResponse = validate(Validation, event.data, `${event.field}.data`).validationCode;
      } else topics.push(...topicsOf(event));
    } catch (error) {
      firstFault ??= asFleetsyncError(error);
    }
  }
  await engine.signal(topics, correlationId);
  if (firstFault) throw firstFault;
  return { validationResponse };
}

/** The same for events that come as a message, which the platform has authenticated. */
export function eventMessages(parts: { engine: Engine; topicsOf: TopicsOf; log: Logger }): MessageHandler {
  return async ({ body }) => {
    const correlationId = parts.engine.runtime.randomUuid();
    try {
      checkShape(body);
      if (jsonBytes(body) > MAX_EVENT_BATCH_BYTES) throw tooLarge("The message", MAX_EVENT_BATCH_BYTES);
      await receiveEvents(parts, body, correlationId);
      return { kind: "complete" };
    } catch (thrown) {
      const error = refusalOf(thrown);
      parts.log.warn("An event was refused.", { error, correlationId });
      return { kind: "deadLetter", reason: error.code, description: error.message };
    }
  };
}
