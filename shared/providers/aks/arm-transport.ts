import {
  createDefaultHttpClient,
  createHttpHeaders,
  createPipelineRequest,
  type HttpMethods,
} from "@azure/core-rest-pipeline";
import type { Runtime } from "../../runtime/runtime.ts";
import { timeoutSignal } from "../../runtime/waiting.ts";
import { CALL_TIMEOUT_MS, type Transport } from "../net/transport.ts";

/**
 * Uses the Azure SDKs' HTTP client without their pipeline, whose policies would send a write twice and follow
 * redirects.
 */
export function armTransport(runtime: Runtime, origin: string): Transport {
  const http = createDefaultHttpClient();
  return async ({ method, path, headers, body }) => {
    const abortSignal = timeoutSignal(runtime, CALL_TIMEOUT_MS);
    const request = createPipelineRequest({
      url: origin + path,
      method: method as HttpMethods,
      headers: createHttpHeaders(headers),
      body,
      abortSignal,
      // The settings allow plain HTTP only on loopback.
      allowInsecureConnection: true,
    });
    try {
      const reply = await http.sendRequest(request);
      return { status: reply.status, headers: reply.headers.toJSON(), text: reply.bodyAsText ?? "" };
    } catch (cause) {
      throw abortSignal.aborted ? Object.assign(new Error(undefined, { cause }), { code: "timed out" }) : cause;
    }
  };
}
