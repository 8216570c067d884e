import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { z } from "zod";
import { sameText } from "../common/resource-id.ts";
import type { Caller, Page, PageRequest } from "../engine/index.ts";
import { invalidParameter, pageRequest, pageResponse, queryParameter, type Exchange } from "./exchange.ts";

/** One less than a scan of the store holds, so that looking for a further row needs no further scan. */
const PAGE_SIZE = 999;

/** A list across types. What is in it is the composition root's affair. */
export interface InventorySource {
  item: z.ZodType;
  /** The query parameters. A list is written with commas. */
  filter: z.ZodObject;
  page(request: PageRequest & { caller: Caller; filter: Record<string, unknown> }): Promise<Page<unknown>>;
}

/** `GET /inventory`. */
export async function routeInventory({ url, caller, request }: Exchange, source: InventorySource): Promise<Response> {
  const { top, skipToken } = pageRequest(url);
  const page = await source.page({
    caller,
    filter: readFilter(url, source.filter),
    top: queryParameter(url, "$top") === undefined ? PAGE_SIZE : top,
    skipToken,
  });
  return compressed(pageResponse(url, page), request);
}

function readFilter(url: URL, schema: z.ZodObject): Record<string, unknown> {
  const fields = Object.entries(schema.shape as Record<string, z.ZodOptional>);
  const known = [...fields.map(([name]) => name), "$top", "$skipToken", "api-version"];
  const unknown = [...url.searchParams.keys()].find((key) => !known.some((name) => sameText(name, key)));
  // A misspelt filter that was passed over would give a wrong answer that looks right.
  if (unknown !== undefined) throw invalidParameter(unknown.slice(0, 60), `is none of ${known.join(", ")}`);
  return Object.fromEntries(fields.map(([name, field]) => [name, readField(name, field, queryParameter(url, name))]));
}

function readField(name: string, field: z.ZodOptional, text: string | undefined): unknown {
  if (text === undefined) return undefined;
  if (text === "") throw invalidParameter(name, "must not be empty");
  const inner = field.unwrap();
  if (!(inner instanceof z.ZodArray && inner.element instanceof z.ZodEnum)) return text;
  const choices = inner.element.options.map(String);
  return text.split(",").map((word) => {
    const choice = choices.find((each) => sameText(each, word.trim()));
    if (choice) return choice;
    throw invalidParameter(name, `must be one or more of ${choices.join(", ")}`);
  });
}

/** Ids repeat from item to item, so a page shrinks to a small part of its size. */
async function compressed(response: Response, request: Request): Promise<Response> {
  response.headers.set("vary", "accept-encoding");
  if (!/\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))/i.test(request.headers.get("accept-encoding") ?? "")) return response;
  const body = await promisify(gzip)(await response.arrayBuffer(), { level: 3 });
  const headers = new Headers(response.headers);
  headers.set("content-encoding", "gzip");
  return new Response(body, { status: response.status, headers });
}
