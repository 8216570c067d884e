import { AzureKeyCredential, type TokenCredential } from "@azure/core-auth";
import { EventGridPublisherClient } from "@azure/eventgrid";
import { FleetsyncError } from "../../common/errors.ts";
import type { CloudEvent, EventSink } from "../../engine/index.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { timeoutSignal } from "../../runtime/waiting.ts";
import { describeFailure, failureOf, isDenied } from "./failures.ts";
import { checkTransport, invalidSetting, parseUrl } from "./targets.ts";

const SETTING = "FLEETSYNC_EVENTGRID_URL";
/** Under the service's 1 MB, with room for the tracing attributes that the SDK may add. */
const MAX_BATCH_BYTES = 900_000;
const MAX_BATCH_EVENTS = 500;
const TIMEOUT_MS = 10_000;

export interface EventGridOptions {
  url: string;
  key?: string;
  /** Called only when there is no key. */
  credential: () => TokenCredential;
}

/** Publishes to a topic that takes the CloudEvents schema. It never waits to retry, because the outbox does that. */
export function eventGridSink(runtime: Runtime, { url, key, credential }: EventGridOptions): EventSink {
  const endpoint = parseUrl(SETTING, url.trim());
  const transport = checkTransport(SETTING, endpoint);
  if (transport.allowInsecureConnection && !key) {
    throw invalidSetting(SETTING, "needs FLEETSYNC_EVENTGRID_KEY to use plain http, as Entra tokens need https");
  }
  const identity = key ? new AzureKeyCredential(key) : credential();
  const options = { ...transport, retryOptions: { maxRetries: 0 } };
  const client = new EventGridPublisherClient(endpoint.href, "CloudEvent", identity, options);
  return {
    name: "eventgrid",
    async publish(events) {
      try {
        for (const batch of inBatches(events)) {
          const dated = batch.map((event) => ({ ...event, time: new Date(event.time) }));
          await client.send(dated, { abortSignal: timeoutSignal(runtime, TIMEOUT_MS) });
        }
      } catch (error) {
        throw topicUnavailable(error);
      }
    },
  };
}

function* inBatches(events: readonly CloudEvent[]): Generator<CloudEvent[]> {
  let batch: CloudEvent[] = [];
  let batchBytes = 0;
  for (const event of events) {
    const bytes = Buffer.byteLength(JSON.stringify(event)) + 1;
    if (batch.length === MAX_BATCH_EVENTS || (batch.length > 0 && batchBytes + bytes > MAX_BATCH_BYTES)) {
      yield batch;
      batch = [];
      batchBytes = 0;
    }
    batch.push(event);
    batchBytes += bytes;
  }
  if (batch.length > 0) yield batch;
}

function topicUnavailable(cause: unknown): FleetsyncError {
  const failure = failureOf(cause);
  return new FleetsyncError("EventGridUnavailable", {
    problem: `The Event Grid topic did not take the events (${describeFailure(failure)}).`,
    remedy: isDenied(failure)
      ? "Check FLEETSYNC_EVENTGRID_KEY, or give the service's identity the role EventGrid Data Sender."
      : `If it lasts, check that ${SETTING} names a topic with the CloudEvents input schema.`,
    transient: true,
    retryAfterMs: failure.retryAfterMs,
    cause,
  });
}
