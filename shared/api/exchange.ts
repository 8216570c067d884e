import { FleetsyncError } from "../common/errors.ts";
import { parseJson } from "../common/json.ts";
import { decodeUtf8 } from "../common/text.ts";
import { tooLarge, type Engine, type Page, type PageRequest } from "../engine/index.ts";
import type { Principal } from "./authentication.ts";

const DEFAULT_PAGE = 100;
const LARGEST_PAGE = 500;

/** One authenticated request. */
export interface Exchange {
  engine: Engine;
  request: Request;
  /** As the caller sees it, which is what links must be made from. */
  url: URL;
  caller: Principal;
  correlationId: string;
}

export function callerUrl(request: Request): URL {
  const url = new URL(request.url);
  if (request.headers.get("x-forwarded-proto")?.split(",")[0]?.trim() === "https") url.protocol = "https:";
  return url;
}

/** Parameter names compare without case. */
export function queryParameter(url: URL, name: string): string | undefined {
  return [...url.searchParams].find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

export function invalidParameter(target: string, problem: string): FleetsyncError {
  return new FleetsyncError("InvalidQueryParameter", { problem: `${target} ${problem}.`, target });
}

/**
 * Stops reading as soon as the limit is passed. An empty body gives nothing. Hono's `bodyLimit` is no substitute: it
 * believes Content-Length, and it fails on a chunked body unless the Node adapter may replace the global `Request`.
 */
export async function readJsonBody(request: Request, limitBytes: number): Promise<unknown> {
  if (Number(request.headers.get("content-length")) > limitBytes) throw tooLarge("The body", limitBytes);
  const parts: Uint8Array[] = [];
  let size = 0;
  const reader = (request.body as ReadableStream<Uint8Array> | null)?.getReader();
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    if ((size += part.value.length) > limitBytes) throw tooLarge("The body", limitBytes);
    parts.push(part.value);
  }
  const text = decodeUtf8(Buffer.concat(parts));
  if (text === undefined) throw new FleetsyncError("InvalidRequestContent", { problem: "The body is not UTF-8 text." });
  return text.trim() === "" ? undefined : parseJson(text);
}

export function json(status: number, body: unknown, headers: Record<string, string> = {}): Response {
  return new Response(JSON.stringify(body), {
    status,
    headers: { "content-type": "application/json; charset=utf-8", ...headers },
  });
}

export function empty(status: number, headers: Record<string, string> = {}): Response {
  return new Response(null, { status, headers });
}

export function pageRequest(url: URL): PageRequest {
  const top = queryParameter(url, "$top") ?? String(DEFAULT_PAGE);
  if (!/^0*[1-9]\d{0,9}$/.test(top)) throw invalidParameter("$top", "must be a whole number above 0");
  return { top: Math.min(Number(top), LARGEST_PAGE), skipToken: queryParameter(url, "$skipToken") };
}

export function pageResponse(url: URL, { items, skipToken }: Page<unknown>): Response {
  const kept = [...url.searchParams].filter(([key]) => key.toLowerCase() !== "$skiptoken");
  const query = [...kept, ["$skipToken", skipToken ?? ""]]
    .map((pair) => pair.map((part) => encodeURIComponent(part).replace(/^%24/, "$")).join("="))
    .join("&");
  return json(200, { value: items, nextLink: skipToken && `${url.origin}${url.pathname}?${query}` });
}

export function noRoute(): FleetsyncError {
  return new FleetsyncError("NotFound", { problem: "Nothing is served on this path.", status: 404 });
}
