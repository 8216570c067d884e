import { decodeUtf8 } from "../../common/text.ts";
import { backoffMs, type Backoff } from "../../runtime/backoff.ts";

const REDELIVERY: Backoff = { firstMs: 100, factor: 3, longestMs: 60_000 };

/** Parsed JSON when the body holds that. Senders use UTF-8 bytes, or an AMQP string, which keeps a byte order mark. */
export function decodeBody(body: unknown): unknown {
  const text = Buffer.isBuffer(body) ? decodeUtf8(body) : body;
  if (typeof text !== "string") return body;
  try {
    return JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch {
    return text;
  }
}

/**
 * How long to hold a message whose handler failed. An abandoned one returns at once, so without a pause a brief
 * outage would use up all its deliveries. With it, ten deliveries span over three minutes.
 */
export function redeliveryPauseMs(deliveryCount: number): number {
  return backoffMs(REDELIVERY, deliveryCount - 1);
}
