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
export async function routeInventory({ url, caller }: Exchange, source: InventorySource): Promise<Response> {
  const { top, skipToken } = pageRequest(url);
  const page = await source.page({
    caller,
    filter: readFilter(url, source.filter),
    top: queryParameter(url, "$top") === undefined ? PAGE_SIZE : top,
    skipToken,
  });
  return pageResponse(url, page);
}

/** A misspelt filter that was passed over would give a wrong answer that looks right. */
export function refuseUnknownParameters(url: URL, names: readonly string[]): void {
  const known = [...names, "api-version"];
  const unknown = [...url.searchParams.keys()].find((key) => !known.some((name) => sameText(name, key)));
  if (unknown !== undefined) throw invalidParameter(unknown.slice(0, 60), `is none of ${known.join(", ")}`);
}

function readFilter(url: URL, schema: z.ZodObject): Record<string, unknown> {
  const fields = Object.entries(schema.shape as Record<string, z.ZodOptional>);
  refuseUnknownParameters(url, [...fields.map(([name]) => name), "$top", "$skipToken"]);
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
