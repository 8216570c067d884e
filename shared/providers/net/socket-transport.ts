import { Pool, ProxyAgent, type Dispatcher } from "undici";
import type { Runtime } from "../../runtime/runtime.ts";
import { guardedLookup } from "./address.ts";
import {
  CALL_TIMEOUT_MS,
  CALLS_PER_CLUSTER,
  type ClusterEndpoint,
  type HttpReply,
  type Transport,
} from "./transport.ts";

const MAX_REPLY_BYTES = 64 * 1024 * 1024;

/** Kept-alive connections to one cluster. It never reaches a link-local address. */
export function socketTransport(runtime: Runtime, { url, proxyUrl, tls }: ClusterEndpoint): Transport {
  const { origin, pathname } = new URL(url);
  const prefix = pathname.replace(/\/$/, "");
  const connect = { lookup: guardedLookup, timeout: CALL_TIMEOUT_MS };
  const options = { connections: CALLS_PER_CLUSTER, keepAliveTimeout: 60_000, maxResponseSize: MAX_REPLY_BYTES };
  const dispatcher: Dispatcher = proxyUrl
    ? new ProxyAgent({ ...options, uri: proxyUrl, requestTls: tls, proxyTls: connect })
    : new Pool(origin, { ...options, connect: { ...connect, ...tls } });

  // Uses undici's low-level `dispatch`, not `request`, which makes a stream and an abort signal for each call. A
  // rotation makes thousands of calls.
  return ({ method, path, headers, body }) =>
    new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head: Omit<HttpReply, "text">;
      let started: Dispatcher.DispatchController | undefined;
      let overdue: Error | undefined;
      const timer = runtime.setTimer(CALL_TIMEOUT_MS, () => {
        overdue = Object.assign(new Error(), { code: `no answer in ${CALL_TIMEOUT_MS / 1000} s` });
        reject(overdue);
        started?.abort(overdue);
      });
      dispatcher.dispatch(
        { origin, path: prefix + path, method, headers, body },
        {
          // A request can be aborted only once it has a connection, and one that gets it late must not be sent.
          onRequestStart: (controller) => (overdue ? controller.abort(overdue) : void (started = controller)),
          onResponseStart: (_, status, replyHeaders) => void (head = { status, headers: replyHeaders }),
          onResponseData: (_, chunk) => void chunks.push(chunk),
          onResponseEnd() {
            timer.cancel();
            resolve({ ...head, text: Buffer.concat(chunks).toString() });
          },
          onResponseError(_, error) {
            timer.cancel();
            reject(error);
          },
        },
      );
    });
}
