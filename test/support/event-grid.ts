import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { CloudEvent } from "../../shared/engine/contract/backend-ports.ts";

export type EventGridTopic = Awaited<ReturnType<typeof startEventGridTopic>>;

const MAX_REQUEST_BYTES = 1024 * 1024;

/** A stand-in for an Event Grid topic with the CloudEvents input schema and a key. */
export async function startEventGridTopic() {
  const key = randomUUID();
  const events: CloudEvent[] = [];
  /** Every request, taken or not. */
  const requests: { bytes: number; status: number }[] = [];
  let failure = { times: 0, status: 503 };

  function take({ headers }: IncomingMessage, body: Buffer): number {
    if (failure.times-- > 0) return failure.status;
    if (headers["aeg-sas-key"] !== key) return 401;
    if (body.length > MAX_REQUEST_BYTES) return 413;
    if (!headers["content-type"]?.startsWith("application/cloudevents-batch+json")) return 400;
    const batch = JSON.parse(body.toString()) as CloudEvent[];
    if (!batch.every((event) => event.specversion === "1.0" && event.id && event.source && event.type)) return 400;
    events.push(...batch);
    return 200;
  }

  const server = createServer(async (incoming, response) => {
    try {
      const body = await buffer(incoming);
      const status = take(incoming, body);
      requests.push({ bytes: body.length, status });
      response.writeHead(status, status === 429 || status === 503 ? { "retry-after": "30" } : {}).end();
    } catch {
      response.writeHead(400).end();
    }
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/events`,
    key,
    events,
    requests,
    /** Refuses the next `times` requests; 0 mends it. */
    failNext(times: number, status = 503) {
      failure = { times, status };
    },
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
